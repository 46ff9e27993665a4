# tilewright_add_kernel(TARGET K.mlir [KERNEL name] [NAME name] [GPU sm_90a...] [VARIANTS n]
#                       [TUNING file] [SIZES DIM=LEAST:MOST...] [EXPORT] [DEFINES NAME=VALUE...])
#
# Compiles the kernel when TARGET is built, embeds the module in it, and links the static runtime.
# TARGET's sources can then include "name.h". The name defaults to KERNEL, or else to the file's.
# With EXPORT, what links to TARGET can too, and both use the shared runtime.
function(tilewright_add_kernel target source)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "EXPORT" "KERNEL;NAME;TUNING;VARIANTS"
                        "DEFINES;GPU;SIZES")
  if(DEFINED ARG_UNPARSED_ARGUMENTS OR DEFINED ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "tilewright_add_kernel takes NAME, GPU, VARIANTS, SIZES, TUNING, KERNEL "
                        "and DEFINES, each with a value, and EXPORT, not: "
                        "${ARG_UNPARSED_ARGUMENTS} ${ARG_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT TARGET Tilewright::tilewright)
    message(FATAL_ERROR "tilewright_add_kernel needs Tilewright's compiler, and only its runtime "
                        "is installed in ${Tilewright_DIR}")
  endif()
  # CMake gives a build rule only to the targets of its own directory.
  get_target_property(home ${target} SOURCE_DIR)
  if(NOT home STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    message(FATAL_ERROR "call tilewright_add_kernel where ${target} is made, in ${home}")
  endif()

  get_filename_component(source "${source}" ABSOLUTE)
  set(name "${ARG_NAME}")
  if(NOT DEFINED ARG_NAME AND DEFINED ARG_KERNEL)
    set(name "${ARG_KERNEL}")
  elseif(NOT DEFINED ARG_NAME)
    get_filename_component(name "${source}" NAME_WLE)
    string(MAKE_C_IDENTIFIER "${name}" name)
  endif()
  get_target_property(names ${target} TILEWRIGHT_KERNELS)
  if(name IN_LIST names)
    message(FATAL_ERROR "${target} already has a kernel called ${name}; give this one a NAME")
  endif()
  get_target_property(exports ${target} TILEWRIGHT_EXPORT)
  if(names AND NOT exports STREQUAL ARG_EXPORT)
    message(FATAL_ERROR "${target} can have one runtime, so give EXPORT to all its kernels or none")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY TILEWRIGHT_KERNELS ${name})
  set_property(TARGET ${target} PROPERTY TILEWRIGHT_EXPORT ${ARG_EXPORT})

  set(flags ${ARG_DEFINES})
  list(TRANSFORM flags PREPEND -D)
  if(DEFINED ARG_KERNEL)
    list(APPEND flags --kernel ${ARG_KERNEL})
  endif()
  if(DEFINED ARG_GPU)
    list(JOIN ARG_GPU "," targets)
    list(APPEND flags --target ${targets})
  endif()
  if(DEFINED ARG_VARIANTS)
    list(APPEND flags --variants ${ARG_VARIANTS})
  endif()
  foreach(range ${ARG_SIZES})
    list(APPEND flags --sizes ${range})
  endforeach()
  string(REGEX REPLACE "\\.mlir$" "" tuning "${source}")
  file(GLOB tuning CONFIGURE_DEPENDS "${tuning}.tuning.json")
  if(DEFINED ARG_TUNING)
    get_filename_component(tuning "${ARG_TUNING}" ABSOLUTE)
    list(APPEND flags --tuning "${tuning}")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/tilewright/${target}")
  # A kernel called features or math must not hide the system's header of that name.
  set(hides FALSE)
  foreach(system ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
    if(EXISTS "${system}/${name}.h")
      set(hides TRUE)
    endif()
  endforeach()
  if(hides)
    string(APPEND folder "/quoted")
  endif()
  set(stem "${folder}/${name}")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${stem}.twm" "${stem}.h" "${stem}.c"
    COMMAND Tilewright::tilewright compile "${source}" ${flags} -o "${stem}.twm"
    COMMAND Tilewright::tilewright embed "${stem}.twm" --name "${name}" --out "${folder}"
    DEPENDS "${source}" ${tuning} Tilewright::tilewright
    COMMENT "Compiling the kernel ${name}"
    VERBATIM)

  # A project without C would pass over the file, which is valid C++ too.
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${stem}.c" PROPERTIES LANGUAGE CXX)
  endif()
  target_sources(${target} PRIVATE "${stem}.c" "${stem}.h")
  set(scope PRIVATE)
  if(ARG_EXPORT)
    set(scope PUBLIC)
  endif()
  if(hides)
    target_compile_options(${target} ${scope} "$<BUILD_INTERFACE:-iquote${folder}>")
  else()
    target_include_directories(${target} ${scope} "$<BUILD_INTERFACE:${folder}>")
  endif()

  # Unlike target_link_libraries, these properties suit both of that command's signatures.
  if(ARG_EXPORT)
    set_source_files_properties("${stem}.c" PROPERTIES COMPILE_DEFINITIONS TW_KERNEL_API=TW_API)
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Tilewright::runtime)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Tilewright::runtime)
    return()
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Tilewright::runtime_static)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "STATIC|OBJECT")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
                 $<LINK_ONLY:Tilewright::runtime_static>)
  endif()
endfunction()
