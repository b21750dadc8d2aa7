---
- name: End the claim on the node
  become: true
  cudafloor.fleet.this_node:
    step: let_go

- name: Print the table, and write it as JSON
  cudafloor.fleet.all_nodes:
    step: report
