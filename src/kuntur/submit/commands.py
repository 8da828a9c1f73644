# ruff: noqa: E501
"""The one table of submit commands.

A row is: names | attribute | type | default | help. An attribute that opens with `=` takes the command's value
as it is, and is another name for the command; the rest are worked out in `steps/`. A row that opens with `!` is
a command that Kuntur does not act on, and one with `~` only tunes HTCondor's insides. A `*` in a name stands
for any text. One line a row keeps the table readable.
"""

from __future__ import annotations

_TABLE = """
# Program
executable cmd | Cmd | path | | The program, relative to the folder of submission.
shell | Arguments | string | | A command line for /bin/sh, in place of `executable` and `arguments`.
arguments args | Arguments | words | | The program's arguments, in the old or the new quoting.
environment env | Environment | words | | Variables for the job, in the old or the new quoting.
getenv get_env | Environment | list | false | `true`, or names and patterns of the submitter's variables to copy; `!` excludes.
universe JobUniverse | JobUniverse | choice | vanilla | vanilla, container, local, scheduler or grid.
grid_resource GridResource | GridResource | string | | Where to forward the job, as in `condor SCHEDD POOL` or `batch slurm`. It implies the grid universe.
batch_queue | =BatchQueue | string | | The partition, for `batch slurm`.
batch_project | =BatchProject | string | | The account, for `batch slurm`.
batch_runtime | =BatchRuntime | expr | | The seconds to ask the other batch system for.
batch_extra_submit_args | =BatchExtraSubmitArgs | string | | More arguments for its `sbatch` or `condor_submit`.
remote_universe remote_jobuniverse | Remote_JobUniverse | choice | vanilla | Its universe there. Any other `remote_NAME` sets the attribute NAME there.
remote_grid_resource | =Remote_GridResource | string | | Where that pool is to forward it in turn.
initialdir initial_dir iwd job_iwd | Iwd | path | | The folder to which the job's other paths are relative.
remote_initialdir | =RemoteIwd | string | | The working folder at the machine, where files are not transferred.
input stdin | In | path | /dev/null | The file to read as standard input.
output stdout | Out | path | /dev/null | The file that receives standard output.
error stderr | Err | path | /dev/null | The file that receives standard error.
log | =UserLog | path | | The job event log.
dagman_log | =DAGManNodesLog | path | | A second event log, for a DAG's nodes.
batch_name | =JobBatchName | label | | The name under which condor_q groups the jobs.
batch_id | =JobBatchId | label | | An identifier that groups jobs of several clusters.
description | =JobDescription | label | | What tools show in place of the program's name.
submit_event_notes | =SubmitEventNotes | string | | A line added to the submit event.
submit_event_user_notes | =SubmitEventUserNotes | string | | A second line added to the submit event.
dag_node_name | =DAGNodeName | string | | The DAG node that the job belongs to.
want_io_proxy | =WantIOProxy | bool | false | Let the job use condor_chirp.
coresize core_size | =CoreSize | int | 0 | The largest core file, in bytes.
stack_size | =StackSize | int | | The size of the program's stack, in bytes.
# Set-up and clean-up
setup_command | SetupCommand | words | | A command that runs in the sandbox before the program.
setup_output | =SetupOut | string | | The file that receives the set-up's standard output.
setup_error | =SetupErr | string | | The file that receives the set-up's standard error.
cleanup_command | CleanupCommand | words | | A command that runs in the sandbox after the program, however that ended.
cleanup_output | =CleanupOut | string | | The file that receives the clean-up's standard output.
cleanup_error | =CleanupErr | string | | The file that receives the clean-up's standard error.
# Resources and matching
request_cpus RequestCpus | RequestCpus | expr | 1 | Processor cores.
request_memory RequestMemory | RequestMemory | size | 128 | Memory, in MiB unless a unit follows.
request_disk RequestDisk | RequestDisk | size | | Scratch space, in KiB unless a unit follows; by default 1.25 times the inputs, and at least 1 GiB.
request_gpus RequestGPUs | RequestGPUs | expr | | GPUs.
request_* | Request* | expr | | An amount of a custom machine resource.
retry_request_memory | RetryRequestMemory | list | | Rising amounts of memory to try after the job outgrows its request.
retry_request_memory_increase | NextRequestMemory | size | | The amount to add each time, or an expression for the next request.
retry_request_memory_max | MaxRequestMemory | size | | The most memory to ask for on a retry.
require_gpus RequireGPUs | RequireGPUs | expr | | What each GPU must satisfy.
gpus_minimum_capability | GPUsMinCapability | expr | | The lowest compute capability.
gpus_maximum_capability | GPUsMaxCapability | expr | | The highest compute capability.
gpus_minimum_memory | GPUsMinMemory | size | | The least memory of each GPU, in MiB unless a unit follows.
gpus_minimum_runtime | GPUsMinRuntime | version | | The CUDA runtime that the driver must support, as MAJOR.MINOR.
cuda_version | CUDAVersion | version | | An older form of `gpus_minimum_runtime`, matched with a slot's CUDAMaxSupportedVersion.
requirements | Requirements | expr | | What a machine must satisfy, besides the clauses that are added.
rank preferences | Rank | expr | 0.0 | Among matching machines, the highest value wins.
job_machine_attrs | =JobMachineAttrs | string | | Up to 50 attributes of each slot that the job gets, to keep as MachineAttr<Name>0.
job_machine_attrs_history_length | =JobMachineAttrsHistoryLength | int | 1 | For how many runs to keep them, up to 100; MachineAttr<Name>1 is of the run before.
image_size | ImageSize | size | | The first estimate of the job's memory, in KiB unless a unit follows.
disk_usage | DiskUsage | size | | The first estimate of the job's scratch space, in KiB unless a unit follows.
# Files
should_transfer_files ShouldTransferFiles | ShouldTransferFiles | choice | IF_NEEDED | YES, NO, or IF_NEEDED: unless running in the initial folder gives the same result.
when_to_transfer_output WhenToTransferOutput | WhenToTransferOutput | choice | ON_EXIT | ON_EXIT, ON_EXIT_OR_EVICT or ON_SUCCESS.
transfer_executable TransferExecutable | TransferExecutable | bool | true | If false, the program is already at the machine.
transfer_input_files TransferInputFiles | TransferInput | list | | Files, folders and URLs to bring to the sandbox.
transfer_output_files TransferOutputFiles | TransferOutput | list | | Files, folders and wildcards to bring back; by default the new and changed files.
transfer_output_remaps TransferOutputRemaps | TransferOutputRemaps | string | | `"name = path or URL; ..."`: where outputs, stdout and stderr go.
output_destination OutputDestination | OutputDestination | string | | A URL under which all outputs go.
output_directory | =OutputDirectory | path | | A folder into which all outputs go.
transfer_plugins TransferPlugins | TransferPlugins | string | | `scheme=program; ...`: the job's own transfer plugins.
preserve_relative_paths | =PreserveRelativePaths | bool | false | Keep the folders of relative paths in transfers.
transfer_input TransferIn | TransferIn | bool | true | If false, `input` is a path at the machine.
transfer_output TransferOut | TransferOut | bool | true | If false, `output` is a path at the machine.
transfer_error TransferErr | TransferErr | bool | true | If false, `error` is a path at the machine.
stream_output StreamOut | StreamOut | bool | false | Send standard output back as it is written.
stream_error StreamErr | StreamErr | bool | false | Send standard error back as it is written.
max_transfer_input_mb | =MaxTransferInputMB | expr | | The most input, in MiB, before the job is held.
max_transfer_output_mb | =MaxTransferOutputMB | expr | | The most output, in MiB, before the job is held.
skip_filechecks | | bool | false | Do not look for the input files and the log's folder at submission.
# Checkpoints
checkpoint_exit_code SuccessCheckpointExitCode | SuccessCheckpointExitCode | int | | The exit code that means: a checkpoint is written, start me again.
transfer_checkpoint_files | =TransferCheckpoint | label | | The files that make up a checkpoint.
checkpoint_destination | =CheckpointDestination | label | | A URL under which checkpoints are stored.
checkpoint_signal | =CheckpointSignal | signal | | The signal that asks the program to write a checkpoint.
# Containers
container_image ContainerImage | ContainerImage | string | | A .sif file, a folder or a URL, to run the job in with Apptainer.
docker_image DockerImage | DockerImage | string | | The same as `container_image = docker://NAME`.
transfer_container | =TransferContainer | bool | true | If false, the image is already at the machine.
container_target_dir | =ContainerTargetDir | label | | Where the sandbox appears inside the container.
# Policy
max_retries JobMaxRetries | JobMaxRetries | int | | How often a failed job runs again.
retry_until | OnExitRemove | expr | | An exit code or a condition that ends the retries.
success_exit_code JobSuccessExitCode | JobSuccessExitCode | int | 0 | The exit code that counts as success.
on_exit_remove OnExitRemove | OnExitRemove | expr | true | If false when the job exits, it runs again.
on_exit_hold OnExitHold | OnExitHold | expr | false | If true when the job exits, it is held.
on_exit_hold_reason | =OnExitHoldReason | expr | | The reason for that hold.
on_exit_hold_subcode | =OnExitHoldSubCode | expr | | The subcode of that hold.
periodic_hold | =PeriodicHold | expr | false | Hold the job when this becomes true.
periodic_hold_reason | =PeriodicHoldReason | expr | | The reason for that hold.
periodic_hold_subcode | =PeriodicHoldSubCode | expr | | The subcode of that hold.
periodic_release | =PeriodicRelease | expr | false | Release the held job when this becomes true.
periodic_remove | =PeriodicRemove | expr | false | Remove the job when this becomes true.
periodic_vacate | =PeriodicVacate | expr | false | Send the running job back to idle when this becomes true.
allowed_job_duration | =AllowedJobDuration | expr | | Seconds that one run may last, transfers included.
allowed_execute_duration | =AllowedExecuteDuration | expr | | Seconds that the program may run.
hold | JobStatus | bool | false | Submit the job on hold.
noop_job | =IsNoopJob | expr | false | If true, the job completes at once, without running.
noop_job_exit_code | =NoopJobExitCode | expr | 0 | The exit code that such a job reports.
noop_job_exit_signal | =NoopJobExitSignal | expr | | The signal that it reports in place of a code.
leave_in_queue LeaveJobInQueue | LeaveJobInQueue | expr | false | Keep the finished job in the queue while this is true.
job_lease_duration JobLeaseDuration | JobLeaseDuration | expr | 2400 | Seconds that a job keeps running out of touch with its schedd; at least 20.
kill_sig | =KillSig | signal | SIGTERM | The signal that asks the job to stop.
remove_kill_sig | =RemoveKillSig | signal | | That signal, on removal.
hold_kill_sig | =HoldKillSig | signal | | That signal, on a hold.
want_graceful_removal | =WantGracefulRemoval | expr | true | If false, a removal or a hold kills the job at once.
job_max_vacate_time | =JobMaxVacateTime | expr | | Seconds between that signal and SIGKILL.
kill_sig_timeout | =KillSigTimeout | int | | An older form of `job_max_vacate_time`.
max_job_retirement_time | =MaxJobRetirementTime | expr | | Shortens the time for which the job may delay a preemption.
# Scheduling
priority prio JobPrio | JobPrio | int | 0 | Among one submitter's jobs, the highest goes first.
accounting_group AcctGroup | AcctGroup | string | | The group whose share the job uses.
accounting_group_user AcctGroupUser | AcctGroupUser | string | | The name charged for the job; by default the login.
nice_user NiceUser | AcctGroup | bool | false | Run only on what no one else wants.
concurrency_limits ConcurrencyLimits | ConcurrencyLimits | list | | Pool-wide limits that the job counts against, as NAME or NAME:WEIGHT.
concurrency_limits_expr | ConcurrencyLimits | expr | | An expression that gives that list.
max_materialize JobMaterializeLimit | JobMaterializeLimit | int | | Keep at most this many of the cluster's jobs in the queue, besides those held on request.
max_idle materialize_max_idle JobMaterializeMaxIdle | JobMaterializeMaxIdle | int | | Keep at most this many of them idle or held, besides those held on request.
deferral_time DeferralTime | DeferralTime | expr | | When to start, in seconds since 1970.
deferral_window cron_window DeferralWindow CronWindow | DeferralWindow | expr | 0 | Seconds by which that start may be late.
deferral_prep_time cron_prep_time DeferralPrepTime CronPrepTime | DeferralPrepTime | expr | 300 | Seconds ahead of that start that the job may take a slot.
cron_minute CronMinute | CronMinute | cron | * | Minutes at which to start, 0 to 59.
cron_hour CronHour | CronHour | cron | * | Hours, 0 to 23.
cron_day_of_month CronDayOfMonth | CronDayOfMonth | cron | * | Days of the month, 1 to 31.
cron_month CronMonth | CronMonth | cron | * | Months, 1 to 12.
cron_day_of_week CronDayOfWeek | CronDayOfWeek | cron | * | Days of the week, 0 to 7; both ends are Sunday.
# Not acted on
!notification JobNotification | JobNotification | choice | never | Kuntur sends no e-mail.
!notify_user | =NotifyUser | string | | Kuntur sends no e-mail.
!email_attributes | =EmailAttributes | list | | Kuntur sends no e-mail.
!log_xml | =UserLogUseXML | bool | false | The event log is always plain text.
!job_ad_information_attrs | =JobAdInformationAttrs | string | | Events carry no further attributes.
!ulog_execute_attrs | =UserLogExecuteEventAttrs | string | | Events carry no further attributes.
!stream_input StreamIn | StreamIn | bool | false | Standard input is transferred before the job starts.
!erase_output_and_error_on_restart | =EraseOutputAndErrorOnRestart | bool | true | A new run starts its output afresh.
!copy_to_spool | =CopyToSpool | bool | false | To keep a copy of the job's files, submit with -spool.
!skip_if_dataflow | =SkipIfDataflow | bool | false | The job runs even if its outputs are newer than its inputs.
!public_input_files | =PublicInputFiles | string | | List these in `transfer_input_files`.
!encrypt_execute_directory | =EncryptExecuteDirectory | bool | false | The scratch folder is not encrypted.
!encrypt_input_files | =EncryptInputFiles | string | | Encryption is not chosen file by file.
!encrypt_output_files | =EncryptOutputFiles | string | | Encryption is not chosen file by file.
!dont_encrypt_input_files | =DontEncryptInputFiles | string | | Encryption is not chosen file by file.
!dont_encrypt_output_files | =DontEncryptOutputFiles | string | | Encryption is not chosen file by file.
!manifest | =ManifestDesired | bool | false | No manifest of the sandbox is written.
!manifest_dir | =ManifestDir | string | | No manifest of the sandbox is written.
!match_list_length | =LastMatchListLength | int | 0 | Earlier matches are not recorded; LastRemoteHost names the last slot.
!next_job_start_delay | =NextJobStartDelay | expr | 0 | Starts are not spaced out.
!run_as_owner | =RunAsOwner | bool | true | The machine's configuration decides which user runs a job.
!load_profile | =LoadProfile | bool | false | It applies to Windows only.
!primary_unix_group | =PrimaryUnixGroup | string | | The job keeps its user's primary group.
!want_job_networking | =WantJobNetworking | bool | true | Jobs share their machine's network.
!starter_debug | =JobStarterDebug | string | false | The starter writes no log for one job.
!starter_log | =JobStarterLog | path | | The starter writes no log for one job.
!rendezvousdir | | path | | Kuntur does not authenticate through a shared folder.
!jobset jobset.* | | string | | Kuntur has no job sets; use `batch_name`.
!mount_under_scratch | =MountUnderScratch | string | | No further folders are mounted.
!container_service_names | =ContainerServiceNames | string | | No ports are forwarded to a container.
!*_container_port | | int | | No ports are forwarded to a container.
!docker_network_type | =DockerNetworkType | string | | Kuntur runs containers with Apptainer, not Docker.
!docker_pull_policy | =DockerPullPolicy | string | | Kuntur runs containers with Apptainer, not Docker.
!docker_override_entrypoint | =DockerOverrideEntrypoint | bool | false | Kuntur runs containers with Apptainer, not Docker.
!x509userproxy use_x509userproxy delegate_job_gsi_credentials_lifetime use_scitokens use_scitoken scitokens_file use_oauth_services use_oauth_service *_oauth_permissions* *_oauth_resource* | | string | false | Kuntur hands no credentials to jobs.
!aws_access_key_id_file aws_secret_access_key_file aws_region s3_access_key_id_file s3_secret_access_key_file gs_access_key_id_file gs_secret_access_key_file | | string | | URLs are not signed at submission; the machine needs credentials of its own.
!machine_count node_count | MaxHosts | int | 1 | A job runs on one machine.
!arc_* azure_* cloud_label_* ec2_* gce_* WantNameTag | | string | | Kuntur sends no jobs there; `condor_annex` rents machines from EC2.
!jar_files | =JarFiles | list | | Kuntur has no Java universe.
!java_vm_args java_vm_arguments | | words | | Kuntur has no Java universe.
!vm_* xen_* | | string | | Kuntur does not run virtual machines.
# Only tuning HTCondor's insides
~keep_claim_idle | =KeepClaimIdle | expr | | A new claim costs no negotiation cycle.
~container_is_common | | bool | true | A machine caches any input that jobs share.
"""


class Command:
    __slots__ = ("acted_on", "attribute", "default", "direct", "help", "keys", "names", "section", "type")

    def __init__(self, row: str, section: str) -> None:
        names, attribute, self.type, self.default, self.help = map(str.strip, row.split("|"))
        self.section = section
        self.acted_on: bool | None = {"!": False, "~": None}.get(row[0], True)  # None: nothing to act on
        self.direct = attribute.startswith("=")
        self.attribute = attribute.lstrip("=")
        self.names = names.lstrip("!~").split()
        if self.direct and self.attribute.lower() != self.names[0]:
            self.names.append(self.attribute)
        self.keys = [name.lower() for name in self.names]

    @property
    def name(self) -> str:
        return self.names[0]


def _read_table() -> list[Command]:
    commands, section = [], ""
    for row in _TABLE.strip().split("\n"):
        if row[0] == "#":
            section = row[2:]
        else:
            commands.append(Command(row, section))
    return commands


COMMANDS = _read_table()
BY_NAME = {key: command for command in COMMANDS for key in command.keys if "*" not in key}


def family_of(key: str) -> Command | None:
    """The row with a `*` that covers this lower-case name."""
    for command in COMMANDS:
        for pattern in command.keys:
            if "*" in pattern and matches_pattern(key, pattern):
                return command
    return None


def matches_pattern(name: str, pattern: str) -> bool:
    first, *rest = pattern.split("*")
    if not rest:
        return name == pattern
    position = len(first)
    for middle in rest[:-1]:
        position = name.find(middle, position)
        if position < 0:
            return False
        position += len(middle)
    return name.startswith(first) and name.endswith(rest[-1]) and position <= len(name) - len(rest[-1])
