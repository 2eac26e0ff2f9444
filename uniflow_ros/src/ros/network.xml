<?xml version="1.0" encoding="UTF-8"?>
<!-- The Fast DDS profile of a node that is open to the network, unless the user has one. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="uniflow_network" is_default_profile="true">
    <rtps>
      <builtin>
        <!-- A starting node often finds this one only at its next announcement. The default of 3 s
             is longer than that node listens for a twin. See name.rs. -->
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>250000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
