/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Port events and traps for an InfiniBand HCA whose firmware raises no event
 * when the subnet manager changes a port. See Documentation/api/port-events.md.
 */
#ifndef MTHCA_EVENTS_H
#define MTHCA_EVENTS_H

#include <linux/bits.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

/* Every event that the hook can raise */
#define MTHCA_EVENTS_ALL	(BIT(IB_EVENT_LID_CHANGE) |		\
				 BIT(IB_EVENT_CLIENT_REREGISTER) |	\
				 BIT(IB_EVENT_SM_CHANGE) |		\
				 BIT(IB_EVENT_GID_CHANGE) |		\
				 BIT(IB_EVENT_PKEY_CHANGE))

/* The hook of one port */
struct mthca_events;
/* A SET that the port is carrying out */
struct mthca_events_set;

/**
 * mthca_events_create() - Make the hook of one port.
 * @device: A device that is not registered yet. Its phys_port_cnt is set.
 * @port_num: One of its ports, which has no hook yet.
 *
 * The hook is ready for the MADs that arrive during ib_register_device(). It
 * gets and gives up its MAD agent as the device is registered and unregistered.
 *
 * Context: May sleep.
 * Return: The hook, or an ERR_PTR() of -EINVAL (no such port), -EBUSY (the
 * device is registered), -EEXIST or -ENOMEM.
 */
struct mthca_events *mthca_events_create(struct ib_device *device, u32 port_num);

/**
 * mthca_events_destroy() - Free a hook.
 * @hook: From mthca_events_create(), or NULL.
 *
 * Call this after ib_unregister_device(), or if registration failed.
 *
 * Context: May sleep.
 */
void mthca_events_destroy(struct mthca_events *hook);

/**
 * mthca_events_suppress() - Choose the events that the hook does not raise.
 * @hook: The port's hook.
 * @events: BIT(IB_EVENT_...) of each event that the firmware raises by itself.
 *	0, the default, leaves all to the hook, and MTHCA_EVENTS_ALL none.
 *
 * This replaces the previous choice. Traps work whatever is suppressed.
 *
 * Context: Any.
 */
void mthca_events_suppress(struct mthca_events *hook, unsigned long events);

/**
 * mthca_events_before() - Show the hook a MAD that the port is about to get.
 * @hook: The hook of the port that process_mad was called for.
 * @in_wc: As given to process_mad. May be NULL.
 * @in: As given to process_mad.
 *
 * For a SET of PortInfo or P_KeyTable, this waits for any other such SET on the
 * port to end, and reads the old values through the device's query_port,
 * query_gid and query_pkey. So hold no lock that those or create_ah take.
 *
 * Context: May sleep, but only for such a SET.
 * Return: What the same task must pass to mthca_events_after(), whatever
 * becomes of the MAD. Never an error; NULL for a MAD of no interest.
 */
struct mthca_events_set *mthca_events_before(struct mthca_events *hook,
					     const struct ib_wc *in_wc,
					     const struct ib_mad *in);

/**
 * mthca_events_after() - Raise the events that a MAD has caused.
 * @set: From mthca_events_before(). If NULL, nothing is done.
 * @result: What process_mad is about to return: IB_MAD_RESULT_* or an errno.
 * @out: The port's reply, which holds the values now in force. It is read only
 *	if @result says that there is one.
 *
 * The device's query methods must already report the new values.
 *
 * Context: As for mthca_events_before().
 */
void mthca_events_after(struct mthca_events_set *set, int result,
			const struct ib_mad *out);

/**
 * mthca_events_send_trap() - Send a trap to the port's subnet manager.
 * @hook: The port's hook.
 * @trap: A whole LID-routed SMP with the method Trap. It is copied.
 *
 * The trap is posted once, on QP0, to MasterSMLID and on MasterSMSL. Repeating
 * it until a TrapRepress arrives is up to the caller.
 *
 * Context: Any, but hold no lock that the device's post_send takes.
 * Return: 0 if it was posted, -EINVAL if it is no such trap, -ENOTCONN if the
 * port knows no subnet manager or the device is not registered, or the MAD
 * layer's error.
 */
int mthca_events_send_trap(struct mthca_events *hook, const struct ib_smp *trap);

#endif /* MTHCA_EVENTS_H */
