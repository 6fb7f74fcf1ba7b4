# SPDX-License-Identifier: GPL-2.0
---
name: ib_cm
protocol: genetlink-legacy
version: 1
uapi-header: rdma/ib_cm_netlink.h
c-family-name: ib-cm-nl-family
c-version-name: ib-cm-nl-version
kernel-policy: per-op
max-by-define: true

doc: |
  Connections, failures, counters, events and packets of the InfiniBand
  connection manager.

  A reader sees everything if it has CAP_NET_ADMIN and is in the initial network
  namespace. Any other has only the connections and failures of its own
  namespace, and gets EPERM for ports, peers, times and watch. Without
  CAP_NET_ADMIN communication ids are left out.

  Commands and attributes are only ever appended, and a reader must skip those
  that it does not know. States, causes and the like travel as names, so that
  an old reader can show a new one. An attribute that does not apply or is not
  known is left out. Numbers are in host order.

attribute-sets:
  -
    name: main
    doc: One numbering serves all messages and nests.
    name-prefix: ib-cm-nl-a-
    enum-name: ib-cm-nl-attr
    attr-cnt-name: --ib-cm-nl-a-count
    attr-max-name: ib-cm-nl-a-max
    attributes:
      -
        name: pad
        type: pad
        doc: Aligns the 64-bit attribute after it, where the CPU needs that.
      -
        name: device
        type: string
        doc: Name of the RDMA device. It is empty for an id that has none.
      -
        name: port
        type: u32
        doc: Number of the port of the device, from 1.
      -
        name: service-id
        type: u64
        doc: Service that is asked for or listened on.
        display-hint: hex
      -
        name: pkey
        type: u32
        doc: Partition key, with its membership bit.
        display-hint: hex
      -
        name: local
        type: nest
        doc: Our end.
        nested-attributes: end
      -
        name: remote
        type: nest
        doc: The peer's end.
        nested-attributes: end
      -
        name: id
        type: u32
        doc: Communication id.
        display-hint: hex
      -
        name: qpn
        type: u32
        doc: Number of the queue pair.
      -
        name: gid
        type: binary
        doc: GID that packets use.
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: lid
        type: u32
        doc: LID that packets use.
      -
        name: guid
        type: u64
        doc: GUID of the channel adapter.
        display-hint: hex
      -
        name: ip
        type: binary
        doc: >-
          IP address as the request of rdma_cm states it, in network order. It
          has 4 bytes for IPv4 and 16 for IPv6.
        checks:
          min-len: 4
          max-len: 16
      -
        name: ip-port
        type: u32
        doc: Port number that goes with ip.
      -
        name: state
        type: string
        doc: State of the id. In an event, the state that it has entered.
      -
        name: role
        type: string
        doc: >-
          "active" on the side that has asked, and "passive" on the other.
      -
        name: owner
        type: string
        doc: Module that the id's handler belongs to.
      -
        name: age-us
        type: u64
        doc: Microseconds since the first entry of the id's history.
      -
        name: repeats
        type: u32
        doc: How many repeats we have sent. It stops at 255.
      -
        name: retries-left
        type: u32
        doc: Retries that remain for the message that awaits an answer.
      -
        name: waiting-for
        type: string
        doc: What must happen for the id to go on, such as "rep" or "window".
      -
        name: service-mask
        type: u64
        doc: Bits of service-id that a listener compares, unless it is all.
        display-hint: hex
      -
        name: backlog
        type: u32
        doc: Requests that wait at a listener.
      -
        name: history
        type: nest
        doc: One thing that has happened to the id. The oldest comes first.
        multi-attr: true
        nested-attributes: history
      -
        name: offset-us
        type: u64
        doc: Microseconds from the history's first entry to this one.
      -
        name: event
        type: string
        doc: What has happened, such as "sent", "dropped" or "state".
      -
        name: message
        type: string
        doc: Type of the CM message, such as "req".
      -
        name: direction
        type: string
        doc: >-
          "in" if the peer has sent the message, and "out" if we have.
      -
        name: cause
        type: string
        doc: Why it failed or was dropped, such as "no_listener".
      -
        name: answer
        type: string
        doc: Message that refused it, which is "rej", "sidr_rep" or "apr".
      -
        name: reason
        type: u32
        doc: Reason of a REJ, or status of a SIDR_REP or APR.
      -
        name: reason-text
        type: string
        doc: Reason of a REJ, in words.
      -
        name: error
        type: u32
        doc: A positive errno.
      -
        name: old-state
        type: string
        doc: State that the id has left.
      -
        name: count
        type: u64
        doc: How often it has happened.
      -
        name: time-us
        type: u64
        doc: When it last happened, in microseconds since the epoch.
      -
        name: first-time-us
        type: u64
        doc: When a failure first happened, in microseconds since the epoch.
      -
        name: sequence
        type: u64
        doc: Number of the message within its group. A gap is what was missed.
      -
        name: mad
        type: binary
        doc: The management datagram, as on the wire.
        checks:
          max-len: 256
      -
        name: sl
        type: u32
        doc: Service level of the packet.
      -
        name: counter
        type: nest
        doc: >-
          One counter. Those of rejects have a reason in place of a name, and
          are left out while they are zero.
        multi-attr: true
        nested-attributes: counter
      -
        name: group
        type: string
        doc: >-
          In a counter, its group, such as "cm_tx_msgs". In a request, the name
          of a multicast group.
      -
        name: name
        type: string
        doc: Name of the counter within its group.
      -
        name: connect-time
        type: nest
        doc: Histogram of how long connecting has taken in one role.
        multi-attr: true
        nested-attributes: connect-time
      -
        name: sum-us
        type: u64
        doc: Sum of the times in the histogram, in microseconds.
      -
        name: bucket
        type: nest
        doc: >-
          One bucket that is not empty. They ascend, and no count includes those
          before it.
        multi-attr: true
        nested-attributes: bucket
      -
        name: below-us
        type: u64
        doc: Microseconds that the times in the bucket are less than.
      -
        name: pkey-violations
        type: u32
        doc: >-
          Packets that the HCA has dropped for their P_Key. A RoCE port has no
          such count.
      -
        name: remote-id
        type: u32
        doc: The peer's communication id, of a connection to close.
        display-hint: hex
      -
        name: consumer
        type: string
        doc: >-
          Module that uses the id, through rdma_cm or directly. It is left out
          if a process is known.
      -
        name: process
        type: string
        doc: >-
          Name of the process. For a listener of rdma_cm it is the one that has
          asked for it, which may be a command that has set up a module.
      -
        name: pid
        type: u32
        doc: >-
          Its id in the reader's pid namespace, if that is the initial one or
          the process's own.
      -
        name: netns
        type: u32
        doc: >-
          Inode of the network namespace.
      -
        name: cgroup
        type: string
        doc: >-
          Path of the process's version 2 cgroup, for a privileged reader in the
          initial network namespace.
      -
        name: user
        type: nest
        doc: >-
          One of those who share a listener. At most 16 are given.
        multi-attr: true
        nested-attributes: user
      -
        name: part
        type: nest
        doc: >-
          A part of the time of connecting, named "total", "queue", "network",
          "remote_consumer" or "local_consumer". That of one connection has no
          buckets.
        multi-attr: true
        nested-attributes: part
      -
        name: delayed-by
        type: string
        doc: >-
          "loss" if a message of the handshake seems to have been lost.
      -
        name: connections
        type: u32
        doc: >-
          Established connections with the peer.
      -
        name: rtt-us
        type: u64
        doc: >-
          Round trip to the peer, in microseconds.
      -
        name: requests
        type: u64
        doc: >-
          Messages that we have sent to the peer and that need an answer,
          without repeats.
      -
        name: repeated
        type: u64
        doc: >-
          Repeats of those.
      -
        name: repeat-percent
        type: u32
        doc: >-
          Repeats for each hundred of the latest requests and fences, up to 100.
      -
        name: failures
        type: u64
        doc: >-
          Failures with the peer, of any cause.
      -
        name: timeouts
        type: u64
        doc: >-
          Those among them whose cause is "timeout".
      -
        name: held
        type: u32
        doc: >-
          Requests that wait for a slot in the peer's window.
      -
        name: unanswered
        type: u32
        doc: >-
          Requests that are sent, and may be repeated early.
      -
        name: liveness
        type: string
        doc: >-
          "alive", "silent", "unreachable", "ignores_probes" or "unprobed".
      -
        name: checked
        type: string
        doc: >-
          In which of our roles the peer has passed its test, so that forgotten
          connections are found. It is "none", "active", "passive" or "both".
  -
    name: end
    subset-of: main
    doc: One end of a connection or of a packet.
    attributes:
      - name: pad
      - name: id
      - name: qpn
      - name: gid
      - name: lid
      - name: guid
      - name: ip
      - name: ip-port
  -
    name: history
    subset-of: main
    doc: An entry of an id's history.
    attributes:
      - name: pad
      - name: offset-us
      - name: event
      - name: message
      - name: count
  -
    name: counter
    subset-of: main
    doc: A counter of a port.
    attributes:
      - name: pad
      - name: group
      - name: name
      - name: reason
      - name: reason-text
      - name: count
  -
    name: connect-time
    subset-of: main
    doc: A histogram of connect times.
    attributes:
      - name: pad
      - name: role
      - name: sum-us
      - name: bucket
  -
    name: bucket
    subset-of: main
    doc: A bucket of that histogram.
    attributes:
      - name: pad
      - name: below-us
      - name: count
  -
    name: user
    subset-of: main
    doc: A user of a listener.
    attributes:
      - name: netns
      - name: process
      - name: pid
      - name: cgroup
  -
    name: part
    subset-of: main
    doc: A part of the time of connecting.
    attributes:
      - name: pad
      - name: name
      - name: sum-us
      - name: bucket

operations:
  name-prefix: ib-cm-nl-cmd-
  enum-name: ib-cm-nl-command
  list:
    -
      name: get-connection
      doc: >-
        Get one id with its history, or dump all ids without theirs. A listener
        has no history. An id that exists all through a dump comes exactly once.
        Asking for one fails with EINVAL without id, and with ENOENT if there is
        no such id. It needs CAP_NET_ADMIN, unlike the dump.
      attribute-set: main
      do:
        request:
          attributes:
            - id
        reply:
          attributes:
            - state
            - device
            - port
            - service-id
            - pkey
            - local
            - remote
            - owner
            - consumer
            - process
            - pid
            - netns
            - cgroup
            - age-us
            - service-mask
            - backlog
            - user
            - role
            - repeats
            - retries-left
            - waiting-for
            - history
            - part
            - delayed-by
      dump:
        reply:
          attributes:
            - state
            - device
            - port
            - service-id
            - pkey
            - local
            - remote
            - owner
            - consumer
            - process
            - pid
            - netns
            - cgroup
            - age-us
            - service-mask
            - backlog
            - user
            - role
            - repeats
            - retries-left
            - waiting-for
    -
      name: get-failure
      doc: >-
        Dump the recent failures, oldest first. One that has recurred comes
        once, with its count.
      attribute-set: main
      dump:
        reply:
          attributes:
            - time-us
            - first-time-us
            - count
            - event
            - message
            - direction
            - cause
            - answer
            - reason
            - reason-text
            - error
            - device
            - port
            - service-id
            - pkey
            - local
            - remote
            - owner
            - consumer
            - process
            - pid
            - netns
            - cgroup
            - history
    -
      name: get-port
      doc: Dump the counters and connect times of each port.
      attribute-set: main
      flags: [admin-perm]
      dump:
        reply:
          attributes:
            - device
            - port
            - counter
            - connect-time
            - pkey-violations
    -
      name: watch
      doc: >-
        Start the messages of a multicast group, which the caller should have
        joined. They end with its last member. The reply has the latest sequence
        number, and comes after every message up to that one. It fails with
        EINVAL if group is missing or unknown.
      attribute-set: main
      flags: [admin-perm]
      do:
        request:
          attributes:
            - group
        reply:
          attributes:
            - sequence
    -
      name: event
      doc: >-
        Something has happened to an id, a message or a peer. Only a change of
        state has old-state and state.
      attribute-set: main
      mcgrp: events
      event:
        attributes:
          - sequence
          - time-us
          - event
          - message
          - direction
          - cause
          - answer
          - reason
          - reason-text
          - error
          - old-state
          - state
          - device
          - port
          - service-id
          - pkey
          - local
          - remote
          - owner
          - consumer
          - process
          - pid
          - netns
          - cgroup
    -
      name: packet
      doc: A CM message has been sent or received.
      attribute-set: main
      mcgrp: packets
      event:
        attributes:
          - sequence
          - time-us
          - event
          - message
          - direction
          - device
          - port
          - service-id
          - pkey
          - local
          - remote
          - sl
          - mad
    -
      name: close
      doc: >-
        Disconnect an established connection. Both consumers get a DREQ. It
        fails with ENOTCONN unless there is one with that id, and with that
        remote-id if one is given.
      attribute-set: main
      flags: [admin-perm]
      do:
        request:
          attributes:
            - id
            - remote-id
    -
      name: get-peer
      doc: >-
        Dump the peers. One stays for ten minutes after its last id, unless its
        port has over half of max_peers.
      attribute-set: main
      flags: [admin-perm]
      dump:
        reply:
          attributes:
            - device
            - port
            - pkey
            - local
            - remote
            - netns
            - connections
            - rtt-us
            - requests
            - repeated
            - repeat-percent
            - failures
            - timeouts
            - held
            - unanswered
            - liveness
            - checked
    -
      name: get-times
      doc: >-
        Dump the connect times of each peer, for each service and role. Past the
        latest eight, those of a peer come as one without service-id.
      attribute-set: main
      flags: [admin-perm]
      dump:
        reply:
          attributes:
            - device
            - port
            - pkey
            - local
            - remote
            - netns
            - role
            - service-id
            - part

mcast-groups:
  list:
    -
      name: events
      c-define-name: ib-cm-nl-group-events
      flags: [admin-perm]
    -
      name: packets
      c-define-name: ib-cm-nl-group-packets
      flags: [admin-perm]
