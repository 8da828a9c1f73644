#!/bin/sh
# A POST script's status is its node's, so pass the job's on. The parts are kept unless the merge worked.
[ "$1" = 0 ] || exit 1
rm -f part?.txt counts?.json
