#!/bin/sh
# ssh runs this to ask the user something. Only the device's own ssh gets the password (not a
# jump host's, which is its child), and no question about a host key is ever answered.
[ "$PPID" = "$BENCHTASKS_SSH_PID" ] || exit 1
case $1 in
*yes/no*) exit 1 ;;
*[Pp]assword* | *passphrase*) printenv BENCHTASKS_SSH_PASSWORD ;;
*) exit 1 ;;
esac
