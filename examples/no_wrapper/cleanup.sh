#!/bin/sh
rm -rf words.tmp lists
echo "cleaned up after exit code ${_CONDOR_MAINJOB_EXIT_CODE:-none}"
