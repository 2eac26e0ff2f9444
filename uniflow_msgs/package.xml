<?xml version="1.0"?>
<package format="3">
  <name>uniflow_msgs</name>
  <version>0.1.0</version>
  <description>The messages, services and action of the uniflow cell controller.</description>
  <maintainer email="maintainers@uniflow.invalid">The uniflow authors</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>action_msgs</depend>
  <depend>builtin_interfaces</depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
