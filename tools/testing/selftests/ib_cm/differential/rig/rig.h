/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The surroundings of the differential suite: a cable, the manners of real
 * drivers, and a host under stress. Their controls are files in debugfs, which
 * Documentation/internals/differential.md lists. A control may change at any time.
 */
#ifndef RIG_H
#define RIG_H

#include <linux/debugfs.h>
#include <linux/string.h>
#include <linux/types.h>

#define SIDES	2

/* In the order of their attribute ids */
enum kind { REQ, MRA, REJ, REP, RTU, DREQ, DREP, OTHER, KINDS };

struct message {
	enum kind kind;
	u32 local_id;
	u32 remote_id;
	u32 qpn;	/* of a REQ */
	u16 reason;	/* of a REJ */
	bool fence;	/* a DREQ that names no connection, or its DREP */
};

/* What a random number decides */
enum purpose { ON_THE_WIRE, AT_THE_POST, PURPOSES };

struct draw {
	u32 random;
	bool first_copy;
};

/* A device's name ends in its side's number. Returns SIDES if it does not. */
static inline unsigned int side_of(const char *name)
{
	unsigned int side = name[strlen(name) - 1] - '0';

	return side < SIDES ? side : SIDES;
}

bool message_parse(struct message *msg, const u8 *header, const u8 *data);
struct draw message_draw(const struct message *msg, unsigned int side,
			 enum purpose purpose);
void message_reset(u32 seed);

int wire_init(struct dentry *const *sides);
void wire_exit(void);
void wire_reset(void);

int personality_init(struct dentry *const *sides);
void personality_reset(void);

void sriov_init(struct dentry *const *sides);
bool sriov_sends(unsigned int side, const struct message *msg);
bool sriov_receives(unsigned int side, const struct message *msg);
void sriov_forget(unsigned int side);
void sriov_reset(void);

void clog_init(struct dentry *top);
int hog_init(struct dentry *top);
void hog_exit(void);

#endif
