# This file and its baseline are of format version 1. Every later version must
# pass with them as they are: do not edit or write them again.
version: 1
kernels:
  - ../../../../testdata/btf/5.10.0-32-amd64
  - ../../../../testdata/btf/6.1.0-50-amd64
objects: ../../../../testdata/bpf/rdma.bpf.o
require:
  - rdma_counter.port=u32
  - task_struct.state
  - task_struct.__state
  - struct:ib_pma_portcounters size=44
groups:
  - any: [task_struct.state, task_struct.__state]
ignore:
  - rule: require-unknown
    kernels: 5.10
    reason: modules have no BTF before 5.11
baseline: baseline.json
