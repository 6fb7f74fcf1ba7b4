#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "make demo" shows must work, and leave the kernel's log clean.

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh

demo() {
	/src/tools/vm/guest/demo >/tmp/demo 2>&1 || cat /tmp/demo
	tail -n 1 /tmp/demo | grep 'The demo passed'
}

ktap_begin
run_case "the demo passes" demo
ktap_end
