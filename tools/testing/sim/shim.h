/* SPDX-License-Identifier: GPL-2.0 */
/* What proto/ and the PortInfo parser take from the kernel's headers, for a user program. */
#ifndef SIM_SHIM_H
#define SIM_SHIM_H

#include <assert.h>
#include <endian.h>
#include <search.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef int16_t s16;
typedef int32_t s32;
typedef uint16_t u16, __be16;
typedef uint32_t u32, __be32;
typedef uint64_t u64, __be64;

#define cpu_to_be16	htobe16
#define cpu_to_be32	htobe32
#define cpu_to_be64	htobe64
#define be16_to_cpu	be16toh
#define be32_to_cpu	be32toh
#define be64_to_cpu	be64toh

#define USEC_PER_MSEC		1000
#define NSEC_PER_USEC		1000
#define NSEC_PER_MSEC		1000000
#define NSEC_PER_SEC		1000000000
#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK(high, low)	((~0ULL >> (63 - (high))) & (~0ULL << (low)))
#define GENMASK_ULL		GENMASK
#define FIELD_GET(mask, word)	(((word) & (mask)) >> __builtin_ctzll(mask))
#define FIELD_PREP(mask, value)	(((u64)(value) << __builtin_ctzll(mask)) & (mask))
#define BUILD_BUG_ON_ZERO(e)	(0 * sizeof(char[1 - 2 * !!(e)]))
#define noinline		__attribute__((__noinline__))
#define __packed		__attribute__((__packed__))
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define WARN_ON(condition)	assert(!(condition))
#define div_u64(a, b)		((u64)(a) / (u32)(b))
#define min_t(type, a, b)	((type)(a) < (type)(b) ? (type)(a) : (type)(b))
#define max_t(type, a, b)	((type)(a) > (type)(b) ? (type)(a) : (type)(b))

/* The kernel's needs no message. */
#undef static_assert
#define static_assert(e, ...)	_Static_assert(e, #e)

static inline int fls64(u64 word)
{
	return word ? 64 - __builtin_clzll(word) : 0;
}

/* The message layouts use these for 64 bits only. */
static inline u64 get_unaligned(const void *from)
{
	u64 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline void put_unaligned(u64 value, void *to)
{
	memcpy(to, &value, sizeof(value));
}

#define get_unaligned_be64(from)	be64_to_cpu(get_unaligned(from))
#define put_unaligned_be64(value, to)	put_unaligned(cpu_to_be64(value), to)

/* The kernel's red-black trees, on the C library's */
struct rb_node {
	char unused;
};

struct rb_root {
	void *top;
	int (*compare)(const void *a, const void *b);
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define rb_entry	container_of

static inline struct rb_node *rb_find(const void *key, const struct rb_root *tree,
				      int (*compare)(const void *key, const struct rb_node *node))
{
	struct rb_node **found = tfind(key, &tree->top, (void *)compare);

	return found ? *found : NULL;
}

static inline struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *tree,
					  int (*compare)(struct rb_node *a, const struct rb_node *b))
{
	struct rb_node **found = tsearch(node, &tree->top, (void *)compare);

	tree->compare = (void *)compare;
	return *found == node ? NULL : *found;
}

static inline void rb_replace_node(struct rb_node *old, struct rb_node *new, struct rb_root *tree)
{
	struct rb_node **found = tfind(old, &tree->top, tree->compare);

	assert(found && *found == old);
	*found = new;
}

static inline void rb_erase(struct rb_node *node, struct rb_root *tree)
{
	rb_replace_node(node, node, tree);
	tdelete(node, &tree->top, tree->compare);
}

#define IB_MGMT_BASE_VERSION			1
#define IB_MGMT_CLASS_SUBN_LID_ROUTED		0x01
#define IB_MGMT_CLASS_CM			0x07
#define IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE	0x81
#define IB_MGMT_METHOD_GET			0x01
#define IB_MGMT_METHOD_SET			0x02
#define IB_MGMT_METHOD_SEND			0x03
#define IB_MGMT_METHOD_TRAP			0x05
#define IB_MGMT_METHOD_GET_RESP			0x81
#define OPA_SPECIAL_OUI				0x00066a

struct ib_mad_hdr {
	u8 base_version, mgmt_class, class_version, method;
	__be16 status, class_specific;
	__be64 tid;
	__be16 attr_id, resv;
	__be32 attr_mod;
};

union ib_gid {
	u8 raw[16];
};

static inline bool ib_is_opa_gid(const union ib_gid *gid)
{
	return get_unaligned_be64(&gid->raw[8]) >> 40 == OPA_SPECIAL_OUI;
}

#endif /* SIM_SHIM_H */
