/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_NETLINK_FAMILY_H
#define CM_NETLINK_FAMILY_H

#include <net/genetlink.h>

struct cm_id;

extern struct genl_family cm_nl_family;

int cm_netlink_init(void);
void cm_netlink_exit(void);
void *cm_nl_begin_part(struct sk_buff *skb, struct netlink_callback *cb, u8 command);
int cm_nl_end(struct sk_buff *skb, void *header, bool full);
int cm_nl_reply(struct sk_buff *skb, struct genl_info *info, void *header, bool full);
struct cm_id *cm_nl_find_id(struct sk_buff *request, struct genl_info *info);

/* Each command has a file of its name. */
int cm_nl_get_connection(struct sk_buff *request, struct genl_info *info);
int cm_nl_start_connections(struct netlink_callback *cb);
int cm_nl_dump_connections(struct sk_buff *skb, struct netlink_callback *cb);
int cm_nl_finish_connections(struct netlink_callback *cb);
int cm_nl_close(struct sk_buff *request, struct genl_info *info);
int cm_nl_start_failures(struct netlink_callback *cb);
int cm_nl_dump_failures(struct sk_buff *skb, struct netlink_callback *cb);
int cm_nl_finish_failures(struct netlink_callback *cb);
int cm_nl_start_peers(struct netlink_callback *cb);
int cm_nl_dump_peers(struct sk_buff *skb, struct netlink_callback *cb);
int cm_nl_dump_times(struct sk_buff *skb, struct netlink_callback *cb);
int cm_nl_finish_peers(struct netlink_callback *cb);
int cm_nl_start_ports(struct netlink_callback *cb);
int cm_nl_dump_ports(struct sk_buff *skb, struct netlink_callback *cb);
int cm_nl_watch(struct sk_buff *request, struct genl_info *info);
void cm_nl_watch_init(void);
void cm_nl_watch_exit(void);

#endif /* CM_NETLINK_FAMILY_H */
