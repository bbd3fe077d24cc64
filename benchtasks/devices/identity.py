"""Which device this is, whatever address leads to it."""

from __future__ import annotations

import hashlib
import re

# Every emulator of a release has the same serial number, so there the virtual device's name counts.
# Boards that were cloned from one image may share a machine id, but not a serial number.
SCRIPT = r"""
if [ -e /system/bin/getprop ]; then
  _id=$(getprop ro.serialno)
  case $_id in EMULATOR*) _id=$(getprop ro.boot.qemu.avd_name) ;; esac
  echo "@identity serial $_id"
elif [ -e /usr/sbin/ioreg ]; then
  echo "@identity machine" $(/usr/sbin/ioreg -rd1 -c IOPlatformExpertDevice | grep PlatformUUID)
else
  _id= _board=
  read -r _id </etc/machine-id
  read -r _board </proc/device-tree/serial-number
  echo "@identity machine $_id$_board"
fi 2>/dev/null
"""

# Equal for two connections only if they reach the same running system, and so the same lease.
INSTANCE_SCRIPT = r"""
_boot= _name=
read -r _boot </proc/sys/kernel/random/boot_id
read -r _name </proc/sys/kernel/hostname
echo "@instance $_boot/$_name/$BENCHTASKS_LOCK_DIR"
"""

_PLACEHOLDER = re.compile(r"|unknown|uninitialized|0+|0123456789\w*", re.IGNORECASE)


def of(output: str) -> str | None:
    """The identity in the output of SCRIPT. None if the device has none of its own."""
    found = re.search(r"^@identity (serial|machine) ?(.*)$", output, re.MULTILINE)
    if not found or _PLACEHOLDER.fullmatch(text := found[2].strip()):
        return None
    # A serial number is what adb shows anyway. A machine id is meant to stay private.
    return text if found[1] == "serial" else hashlib.sha256(text.encode()).hexdigest()[:12]


def instance(output: str) -> str | None:
    """The running system in the output of both scripts. None if there is no telling."""
    found = re.search(r"^@instance (.*)$", output, re.MULTILINE)
    if not found or not (of(output) or found[1].partition("/")[0]):
        return None
    return f"{of(output)}/{found[1]}"
