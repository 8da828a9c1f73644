"""A job's ad as a new job, for a route or for another schedd."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd

# The original keeps its identity, its past, its logs and its policies, which apply to it alone.
_STAYS = re.compile(
    r"clusterid|procid|globaljobid|owner|user|qdate|servertime|totalsubmitprocs|jobmaterialize\w+|jobstatus"
    r"|enteredcurrentstatus|last(job|remote|hold|release|vacate|match|failure|failed|suspension|ckpt|route|grid)\w*"
    r"|(hold|release|remove|vacate)reason\w*|failure(phase|blame|reason)|failedonstartds|stderrtail"
    r"|num(job\w+|shadowstarts|(system)?holds\w*|vacates|failedtries|ckpts|pids|restarts)|checkpointnumber"
    r"|job(current\w+|(last)?startdate|runcount|pid)|shadowbday|currenthosts|completiondate|totalsuspensions"
    r"|wallclockcheckpoint|joblastcheckpointtime|uncommittedsuspensiontime|numfulldisks"
    r"|remote(host|slotid|usercpu|syscpu|wallclocktime)|(cumulative|committed)\w*(time|cpu)|\w+provisioned"
    r"|exit(code|signal|bysignal|status)|match_exp_\w+|machineattr\w+|stage(in|out)(start|finish)|spoolofjob"
    r"|userlog|dagman\w+|dagnodename|otherjobremoverequirements|leavejobinqueue|cron(minute|hour|day\w+|month)"
    r"|periodic(hold|release|remove|vacate)\w*|onexit\w+|managed(manager)?|routed\w+|routename|routestried"
    r"|jobfailuretest|grid(jobid|jobstatus|jobwaitreason|resourceunavailabletime)|forward(key|edfrom|collected)"
)


def fresh_copy(job: ClassAd) -> ClassAd:
    return ClassAd({name: text for name, text in job.texts().items() if not _STAYS.fullmatch(name.lower())})
