cmake_minimum_required(VERSION 3.20)
# The message packages cannot be found without the compiled languages.
project(uniflow_ros C CXX)

set(UNIFLOW_MESSAGES "" CACHE STRING "More interface packages to build into the node, separated by ';'")
set(UNIFLOW_PROFILE release CACHE STRING "The cargo profile: release or dev")
set(UNIFLOW_TARGET_DIR "${CMAKE_BINARY_DIR}/target" CACHE PATH "Where cargo builds")
set(UNIFLOW_CARGO_ARGS "-p;uniflow_ros;-p;uniflow-cli;--bins" CACHE STRING "What cargo builds")

find_package(ament_cmake REQUIRED)
find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  message(FATAL_ERROR "cargo was not found. Install Rust from https://rustup.rs")
endif()

# r2r generates code for a list of packages, and resolves no dependencies among them.
set(packages "")
foreach(package diagnostic_msgs geometry_msgs lifecycle_msgs rosgraph_msgs sensor_msgs std_msgs
    std_srvs uniflow_msgs ${UNIFLOW_MESSAGES})
  find_package(${package} REQUIRED)
  list(APPEND packages ${package} ${${package}_RECURSIVE_DEPENDENCIES})
endforeach()
list(REMOVE_DUPLICATES packages)
list(SORT packages)

# r2r does not notice an edited interface, and stale bindings would corrupt memory. It does
# notice a change in its list, so the list ends with a digest of the interfaces.
set(digest "")
foreach(package ${packages})
  if(${package}_IDL_FILES)
    foreach(idl ${${package}_IDL_FILES})
      set(idl "${${package}_DIR}/../${idl}")
      file(SHA256 "${idl}" hash)
      string(SHA256 digest "${digest}${hash}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${idl}")
    endforeach()
    list(APPEND IDL_PACKAGE_FILTER ${package})
  endif()
endforeach()
list(APPEND IDL_PACKAGE_FILTER ${digest})
set(prefixes "$ENV{AMENT_PREFIX_PATH}")
configure_file(cmake/cargo.in cargo @ONLY)

get_filename_component(root "${PROJECT_SOURCE_DIR}" REALPATH)
get_filename_component(root "${root}" DIRECTORY)
add_custom_target(cargo_build ALL
  COMMAND "${CMAKE_BINARY_DIR}/cargo" build --locked --profile ${UNIFLOW_PROFILE} ${UNIFLOW_CARGO_ARGS}
  WORKING_DIRECTORY "${root}"
  VERBATIM)

string(REGEX REPLACE "^dev$" debug built ${UNIFLOW_PROFILE})
set(built "${UNIFLOW_TARGET_DIR}/${built}")
install(PROGRAMS "${built}/uniflow_node" "${built}/uniflow" DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS "${built}/uniflow" DESTINATION bin)
install(PROGRAMS example/run_task.py DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY "${root}/launch" "${root}/config" DESTINATION share/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)

ament_package()
