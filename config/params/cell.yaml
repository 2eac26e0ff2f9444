# The node's parameters, at their defaults. Copy this file and pass it as params_file:=FILE.
# Launch arguments take precedence over it.
/**:
  ros__parameters:
    cell: ""               # the cell file
    sim: false             # simulate every device, and open no real link
    http: 127.0.0.1:9464   # the live page, /metrics and /healthz; or none
    state: ""              # the folder of retained values and records; "" for the default
    live_remotes: false    # with sim, still call and publish to remote devices
    use_sim_time: false    # follow /clock; only with sim
    priority: 0            # the pump's real-time priority, from 1 to 98; 0 for none
    cpu: -1                # the CPU to keep the pump and the links on; -1 for any
    lock_memory: false     # keep all memory in RAM
    spin: 0s               # how long the pump stays awake after its work
    autostart: true        # configure and activate at start-up, and exit if that fails
    cycles: 0              # run the cell's cycle this often and exit; -1 for ever
