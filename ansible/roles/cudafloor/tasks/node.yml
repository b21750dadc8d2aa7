---
# cudafloor/rollout/routes.py has the steps, their order, and what follows when one of them fails.
- name: Take the node through its steps
  become: true
  cudafloor.fleet.this_node:
    step: advance
  register: cudafloor_next
  timeout: 0 # each step has its own

- name: Run the site's own tasks, and carry on
  ansible.builtin.include_tasks: site_tasks.yml
  when: cudafloor_next.tasks is truthy
