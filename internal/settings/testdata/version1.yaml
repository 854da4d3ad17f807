# Every key of format version 1. Later versions must read this file as it is: do not edit it.
version: 1
kernels:
  - 5.10
  - '>=6.1,arch=x86_64'
  - running
  - kernels/old.btf
corpus: kernels/fleet.corpus
sets:
  counters: [struct:rdma_counter, 'ib_pma_*']
objects:
  - build/*.bpf.o
arch: amd64
attach:
  trace_entry: [vfs_read, vfs_write]
  trace_switch: sched/sched_switch
rodata:
  verbose: true
  mask: 0x10
  name: ''
require:
  - counters
  - rdma_counter.port=u32 offset=144
  - {symbol: iphdr.ihl, type: u8, bit_offset: 0, bit_size: 4}
  - {symbol: rdma_counter.id, offset: 80, size: 4}
  - {symbol: 'func:vfs_unlink.dentry', arg: 3}
  - {symbol: 'config:LSM', value: 'yama,bpf'}
cflags: -Iinclude '-DNAME=two words'
mirrors:
  - include/wire.h:counters_t=ib_pma_portcounters
  - file: build/agent
    ours: main.Counter
    theirs: rdma_counter
    cflags: [-m64]
fail-on: misread
baseline: depcheck-baseline.json
groups:
  - name: open
    object: opensnoop.bpf.o
    any:
      - [fentry_open, fexit_open]
      - kprobe_*
ignore:
  - rule: target-in-module
    symbol: nfs_*
    program: trace_nfs_read
    object: build/nfs.bpf.o
    kernels: ['<6.1', arch=arm64]
    reason: >
      our hosts
      always load nfs
    expires: 2030-06-30
