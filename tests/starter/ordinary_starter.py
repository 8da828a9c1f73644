"""python ordinary_starter.py DESCRIPTOR EXECUTE UID: one starter, as an ordinary user even under root."""

import ctypes
import os
import sys

import kuntur.transfer.urls.router  # noqa: F401  that user may be unable to read it later
from kuntur.starter import claim
from kuntur.starter.accounts import own_account
from kuntur.starter.containment import Sampling
from kuntur.starter.serve import serve_claim

if __name__ == "__main__":
    descriptor, execute, uid = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    if os.getuid() == 0:
        os.setgroups([])
        os.setresgid(uid, uid, uid)
        os.setresuid(uid, uid, uid)
        ctypes.CDLL(None).prctl(4, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # dumpable, as after an exec
        claim._OWN_ACCOUNT = own_account()
    os.set_inheritable(descriptor, False)
    sys.exit(serve_claim(descriptor, execute, Sampling()))
