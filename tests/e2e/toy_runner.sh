#!/bin/sh
# usage: toy_runner.sh MODEL ITERATIONS LAPS. A model is the milliseconds that a lap takes.
[ "$1" = --version ] && exit
for _ in $(seq "$2"); do echo "took $(($(cat "$1") * $3)) ms"; done
