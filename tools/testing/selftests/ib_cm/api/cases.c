// SPDX-License-Identifier: GPL-2.0
/* All cases as one unit: reading the kernel's headers is most of a file's compile time. */

#include "cases/connect.c"
#include "cases/reject.c"
#include "cases/mra.c"
#include "cases/disconnect.c"
#include "cases/sidr.c"
#include "cases/duplicates.c"
#include "cases/timeouts.c"
#include "cases/limits.c"
#include "cases/states.c"
#include "cases/qp_attr.c"
#include "cases/paths.c"
#include "cases/addressing.c"
#include "cases/listen.c"
#include "cases/delivery.c"
#include "cases/contexts.c"
#include "cases/failures.c"
#include "cases/device.c"
#include "cases/faults.c"
#include "cases/counters.c"
#include "cases/malformed.c"
#include "cases/caches.c"
#include "cases/queues.c"
#include "cases/lap.c"
#include "cases/masks.c"
#include "cases/peers.c"
#include "cases/window.c"
#include "cases/early.c"
#include "cases/closing.c"
#include "cases/liveness.c"
#include "cases/redirect.c"
#include "cases/storms.c"
#include "cases/personalities.c"
#include "cases/rxe.c"
#include "cases/stage.c"
#include "cases/races.c"
#include "cases/hostile.c"
#include "cases/transcript.c"

const struct test_case *const subjects[] = {
	connect_cases, reject_cases, mra_cases, disconnect_cases, sidr_cases, duplicates_cases,
	timeouts_cases, limits_cases, states_cases, qp_attr_cases, paths_cases,
	addressing_cases, listen_cases, delivery_cases, contexts_cases, failures_cases,
	device_cases, counters_cases, malformed_cases, caches_cases, queues_cases, lap_cases,
	masks_cases, peers_cases, window_cases, early_cases, closing_cases, storms_cases,
	personalities_cases, faults_cases, rxe_cases, races_cases, hostile_cases, stage_cases,
	liveness_cases, redirect_cases, transcript_cases, NULL
};
