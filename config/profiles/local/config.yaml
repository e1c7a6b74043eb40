# Everything runs on this machine.
executor: local
cores: all
scheduler: greedy
