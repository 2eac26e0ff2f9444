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
    autostart: true        # configure and activate at start-up, and exit if that fails
    cycles: 0              # run the cell's cycle this often and exit; -1 for ever
