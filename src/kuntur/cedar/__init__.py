"""CEDAR, HTCondor's wire protocol, as far as its clients need it.

frames, values, handshake and tickets are a core without I/O. adapter is the shell around it, and hands each
command to an exchange, which translates it into the daemon's own operations.
"""

import os

CONDOR_PLATFORM = f"$CondorPlatform: {os.uname().machine.upper()}-Kuntur $"
