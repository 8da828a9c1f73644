#!/bin/sh
set -e
mkdir -p lists
sort -u stopwords.txt > lists/stopwords
echo "STOPWORDS=$PWD/lists/stopwords" >> "$KUNTUR_ENV"
echo "prepared $(wc -l < lists/stopwords) stop words"
