#!/bin/sh
# The program: the commonest words in a folder of texts, leaving out those listed in $STOPWORDS.
set -e
cat "$1"/*.txt | tr -cs 'A-Za-z' '\n' | tr 'A-Z' 'a-z' | grep -vxFf "$STOPWORDS" > words.tmp
sort words.tmp | uniq -c | sort -k1,1nr -k2 | head -n 3 > counts.txt
