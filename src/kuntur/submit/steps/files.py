"""Which files travel with a job, when, and how large they are."""

from __future__ import annotations

import os

from kuntur.classad import quote
from kuntur.submit import values
from kuntur.submit.draft import boolean
from kuntur.submit.quoting import split_list, strip_quotes
from kuntur.submit.settings import shorten
from kuntur.submit.steps.program import PHASES, initial_dir, phase_program, transferred_executable
from kuntur.submit.steps.universe import transferred_image, universe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.draft import Draft

NULL = "/dev/null"
_SHOULD = {"yes": "YES", "no": "NO", "if_needed": "IF_NEEDED", "true": "YES", "false": "NO"}
_WHEN = {
    "on_exit": "ON_EXIT",
    "on_exit_or_evict": "ON_EXIT_OR_EVICT",
    "on_success": "ON_SUCCESS",
    "never": "ON_EXIT",
}
_ALLOW_TRANSFER = "Remove it, or set should_transfer_files = YES."


def _set_stream(job: Draft, command: str, attribute: str, transfer: str, stream: str) -> None:
    name = job.text(command) or NULL
    job.ad[attribute] = quote(name)
    if name != NULL and job.flag(transfer, True):
        job.ad["Stream" + attribute] = boolean(job.flag(stream))
        if "/" in name and command != "input":
            _check_folder(job, command, name)
    else:
        job.ad["Transfer" + attribute] = "false"


def _check_folder(job: Draft, command: str, name: str) -> None:
    """A transfer makes the folders that it needs, and so does a job that could have transferred."""
    disk, folder = job.context.disk, os.path.dirname(os.path.join(initial_dir(job), name))
    if disk is None or disk.is_folder(folder) or "$$(" in name or "://" in name:
        return
    if _never_transfers(job) and not job.text("output_destination"):
        remedy = "Make it before the job starts, or the job will be held."
        report_missing(job, command, f"the folder {folder}, for {command}, does not exist", remedy)


def _never_transfers(job: Draft) -> bool:
    return _should_transfer(job) == "NO" and not job.context.options.spool


def check_startable(job: Draft) -> None:
    """Point out a script that Linux will refuse to start."""
    disk, path = job.context.disk, transferred_executable(job)
    if disk is None or not path or "$$(" in path or not job.context.options.check_files:
        return
    name = job.text("executable")
    if disk.is_script_without_interpreter(path):
        cause = f"{name} does not name its interpreter, so Linux cannot start it"
        job.warn("executable", cause, "Give it a first line such as #!/bin/bash or #!/usr/bin/env python3.")
    elif not disk.is_runnable(path) and _never_transfers(job):
        cause = f"{name} has no run bit, so the job will be held"
        job.warn("executable", cause, f"Set it with: chmod +x {name}")


def set_stdin(job: Draft) -> None:
    _set_stream(job, "input", "In", "transfer_input", "stream_input")


def set_stdout(job: Draft) -> None:
    _set_stream(job, "output", "Out", "transfer_output", "stream_output")


def set_stderr(job: Draft) -> None:
    _set_stream(job, "error", "Err", "transfer_error", "stream_error")


def _should_transfer(job: Draft) -> str:
    default = job.context.knobs.get("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES", "IF_NEEDED")
    if job.text("when_to_transfer_output").upper() == "ON_EXIT_OR_EVICT":
        default = "YES"
    return job.choice("should_transfer_files", _SHOULD, default)


def set_transfer_mode(job: Draft) -> None:
    command = "when_to_transfer_output"
    should, when = _should_transfer(job), job.choice(command, _WHEN, "ON_EXIT")
    if should == "NO" and job.text(command).lower() not in ("", "never"):
        raise job.bad_value(command, "contradicts should_transfer_files = NO", _ALLOW_TRANSFER)
    if should == "IF_NEEDED" and when == "ON_EXIT_OR_EVICT":
        raise job.bad_value(command, "contradicts should_transfer_files = IF_NEEDED", _ALLOW_TRANSFER)
    job.ad["ShouldTransferFiles"] = f'"{should}"'
    if should != "NO":
        job.ad["WhenToTransferOutput"] = f'"{when}"'
    if should != "YES":
        job.ad["FileSystemDomain"] = quote(job.context.knobs.get("FILESYSTEM_DOMAIN", ""))


def _listed(job: Draft, command: str) -> list[str]:
    text = job.text(command)
    return split_list(strip_quotes(text), ",\n") if text else []


def _need_transfer(job: Draft, command: str) -> None:
    if _should_transfer(job) == "NO":
        raise job.error(command, f"{command} names files, but should_transfer_files = NO", _ALLOW_TRANSFER)


def _input_files(job: Draft) -> dict[str, str]:
    """Each input file, with the command that names it."""
    files = dict.fromkeys(_listed(job, "transfer_input_files"), "transfer_input_files")
    if name := transferred_image(job):
        files.setdefault(name, "container_image")
    for command in PHASES:
        name = phase_program(job, command)
        if name and _should_transfer(job) != "NO" and name not in map(os.path.normpath, files):
            files[name] = command
    return files


def set_input_files(job: Draft) -> None:
    files = _input_files(job)
    if files:
        _need_transfer(job, next(iter(files.values())))
        job.ad["TransferInput"] = quote(",".join(files))
        _check_names(job, "transfer_input_files", list(files))
        _check_arguments(job, _listed(job, "transfer_input_files"))
        _check_urls(job, list(files))
    own = _own_plugins(job)
    methods = set()
    for name in (*files, job.text("output_destination"), *_remap_targets(job)):
        if "://" in name and (scheme := values.url_scheme(name)) and scheme not in own:
            methods.add(scheme.rpartition("+")[2])
    if methods - own:
        job.ad["WantTransferPluginMethods"] = quote(",".join(sorted(methods - own)))


def _check_urls(job: Draft, inputs: list[str]) -> None:
    """A URL that is cut short cannot be fetched, and the rest of its secret would be public."""
    url = ""  # the latest
    for name in inputs:
        if "://" in name:
            url = name
            is_cut = _ends_in_password(url.partition("?")[0]) and "@" in url
        elif "?" in url:
            is_cut = "=" in name.partition("&")[2]
        else:
            is_cut = "@" in name and _ends_in_password(url)
        if is_cut:
            cause = f"a comma or question mark cuts the URL {shorten(url)} short"
            remedy = "In a password or a query, write a comma as %2C and a question mark as %3F."
            raise job.error("transfer_input_files", cause, remedy)


def _ends_in_password(url: str) -> bool:
    """As scheme://user:password does, with no host yet."""
    user, _, password = url.partition("://")[2].partition(":")
    return bool(password) and not password.isdecimal() and set("/@[").isdisjoint(user + password)


def _check_arguments(job: Draft, inputs: list[str]) -> None:
    """Point out an input that the job is told to read by a path that it will not have."""
    nested = [path for path in inputs if "/" in os.path.normpath(path) and not path.startswith("/")]
    if not nested or job.flag("preserve_relative_paths") or universe(job) in ("local", "scheduler"):
        return
    if _should_transfer(job) == "IF_NEEDED" and universe(job) != "grid":
        nested = [path for path in nested if path.startswith("..")]  # the starter links the others
    words = {word.strip("'\"") for word in job.text("arguments").split()}
    for path in nested:
        if path in words and "://" not in path and (name := os.path.basename(path)):
            remedy = f"Write {name} in arguments" + (
                "." if path.startswith("..") else ", or set preserve_relative_paths = true."
            )
            job.warn("arguments", f"the job will find the input {path} as {name}", remedy)
            return


def _own_plugins(job: Draft) -> set[str]:
    """The URL schemes for which the job brings a plugin."""
    schemes: set[str] = set()
    if text := strip_quotes(job.text("transfer_plugins")):
        job.ad["TransferPlugins"] = quote(text)
        for entry in split_list(text, ";"):
            names, _, program = entry.partition("=")
            if not names or not program:
                raise job.bad_value("transfer_plugins", "is malformed", "Write: scheme=program; a,b=program")
            schemes.update(split_list(names.lower()))
    return schemes


def _remap_targets(job: Draft) -> list[str]:
    text = job.text("transfer_output_remaps")
    if "://" not in text:
        return []
    return [entry.partition("=")[2].strip() for entry in strip_quotes(text).split(";")]


def set_output_files(job: Draft) -> None:
    if job.text("transfer_output_files"):
        if names := _listed(job, "transfer_output_files"):
            _need_transfer(job, "transfer_output_files")
        job.ad["TransferOutput"] = quote(",".join(names))
        _check_names(job, "transfer_output_files", names)
    if remaps := strip_quotes(job.text("transfer_output_remaps")):
        for entry in split_list(remaps.replace("\\;", "_").replace("\\=", "_"), ";"):
            if "=" not in entry:
                job.warn(
                    "transfer_output_remaps",
                    f"the remap {entry!r} has no effect",
                    'Write: "name = path; ..."',
                )
            elif "*" in (name := entry.partition("=")[0].strip()):
                cause = f"a remap takes no pattern, so {name} stands only for a file of that very name"
                job.warn("transfer_output_remaps", cause, "To put outputs in a folder, use output_directory.")
        if _should_transfer(job) == "NO" or universe(job) == "scheduler":
            job.warn(
                "transfer_output_remaps",
                "transfer_output_remaps has no effect, since this job's files are not transferred",
                "Remove it, or run the job in the vanilla universe with should_transfer_files = YES.",
            )
        job.ad["TransferOutputRemaps"] = quote(remaps)
    if destination := strip_quotes(job.text("output_destination")):
        if not values.url_scheme(destination):
            job.warn(
                "output_destination", "output_destination is not a URL", "For a folder, use output_directory."
            )
        job.ad["OutputDestination"] = quote(destination)


def _check_names(job: Draft, command: str, paths: list[str]) -> None:
    """Point out two files of a list that would arrive under one name."""
    by_name: dict[str, str] = {}
    for path in paths if len(paths) > 1 else ():
        name = os.path.basename(path)
        first = by_name.setdefault(name, path)
        clash = name and "*" not in name and os.path.normpath(first) != os.path.normpath(path)
        if clash and "://" not in first + path and not job.flag("preserve_relative_paths"):
            remedy = "List them by relative paths, and set preserve_relative_paths = true."
            job.warn(command, f"{first} and {path} would both arrive as {name}", remedy)
            return


def report_missing(job: Draft, command: str, cause: str, remedy: str) -> None:
    """A warning, unless the site asks for more: the file may be made while the job waits."""
    if not job.context.options.check_files or job.flag("skip_filechecks"):
        return
    if "SUBMIT_SKIP_FILECHECK" not in job.context.knobs and not job.text("skip_filechecks"):
        raise job.error(command, cause, remedy)
    job.warn(command, cause, remedy)


def set_sizes(job: Draft) -> None:
    disk = job.context.disk
    if disk is None:
        return
    path = transferred_executable(job)
    program_kib = total_kib = (disk.size_kib(path) or 0) if path else 0
    files = _input_files(job)
    if job.text("input") not in ("", NULL) and job.flag("transfer_input", True):
        files[job.text("input")] = "input"
    for name, command in files.items():
        if "://" in name or "$$(" in name:
            continue
        size_kib = disk.size_kib(path := os.path.join(initial_dir(job), name))
        if size_kib is None and job.context.options.spool and not job.context.options.dry_run:
            raise job.error(
                command, f"the input file {path} does not exist", "-spool copies it now, so make it first."
            )
        if size_kib is None:
            odd = "*" in name or " " in name
            hint = " Names are parted by commas, and wildcards are not expanded." if odd else ""
            remedy = f"Unless it is there when the job starts, the job will be held.{hint}"
            report_missing(job, command, f"the input file {path} does not exist", remedy)
        total_kib += size_kib or 0
    job.ad["ExecutableSize"] = str(program_kib)
    job.ad["ImageSize"] = str(_estimate(job, "image_size") or program_kib)
    job.ad["DiskUsage"] = str(_estimate(job, "disk_usage") or total_kib)
    job.ad["TransferInputSizeMB"] = str((total_kib + 1023) // 1024)


def _estimate(job: Draft, command: str) -> int | None:
    return job.read(command, _kibibytes, "a size", "Write a number with K, M, G or T.")


def _kibibytes(text: str) -> int | None:
    return values.size(text, values.KIB)
