#!/bin/sh
# Plays the kernel at boot: the module on disk becomes the loaded one. node.py fills /hardware.
set -e
version=$(modinfo -k "$1" -F version nvidia) || version=none
state=/hardware/$version
mount -o remount,rw,bind /sys
mkdir -p /sys/module /run/stand-in
mount --bind "$state" /run/stand-in
mount --bind "$state/sys/module" /sys/module
mount --bind "$state/sys/bus" /sys/bus
mount --bind "$state/proc/driver" /proc/driver
mknod -m 666 /dev/nvidia0 c 195 0
