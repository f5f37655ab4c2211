# Compiles every module that has a .pxd beside it. Without a C compiler it builds nothing, and
# the same files run as plain Python. With one, any error fails the build.
cmake_minimum_required(VERSION 3.20)
project(offby LANGUAGES NONE)

include(CheckLanguage)
check_language(C)
if(NOT CMAKE_C_COMPILER)
  message(WARNING "No C compiler: offby will run uncompiled, and much slower.")
  return()
endif()
enable_language(C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

set(directives
    annotation_typing=False binding=False embedsignature=True embedsignature.format=clinic
    auto_pickle=False infer_types=True cdivision=True)
list(JOIN directives "," directives)
if(MSVC)
  add_compile_options(/O2 /fp:precise /D__builtin_prefetch=__noop /D__builtin_alloca=_alloca)
else()
  # No fast-math and no fused multiply-add: compensated sums need each rounding as written.
  add_compile_options(-O3 -fno-math-errno -fno-trapping-math -ffp-contract=off)
endif()
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # GCC vectorises a loop over lanes only with its term inlined, and if it is not unrolled first.
  set(vectorise -finline-limit=4000 --param=inline-unit-growth=1000
                --param=large-function-growth=2000 --param=large-stack-frame=100000
                --param=max-completely-peel-times=6)
  foreach(module terms deviances distinct sliding)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/offby_kernels_${module}.c
                                PROPERTIES COMPILE_OPTIONS "${vectorise}")
  endforeach()
endif()

function(add_extension target source folder name)
  python_add_library(${target} MODULE ${source} WITH_SOABI)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_compile_options(${target} PRIVATE ${ARGN})
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

# The .pxd files that one cimports, directly or not. Cython's own list has gaps.
function(find_cimports declaration)
  list(APPEND cimports ${declaration})
  file(STRINGS ${declaration} lines REGEX "^from offby[a-z_.]* cimport ")
  foreach(line ${lines})
    string(REGEX MATCHALL "[A-Za-z_.]+" words ${line})
    list(GET words 1 package)
    string(REPLACE "." "/" package ${package})
    list(TRANSFORM words PREPEND ${package}/)
    foreach(module ${package} ${words})
      if(${module}.pxd IN_LIST declarations AND NOT ${module}.pxd IN_LIST cimports)
        find_cimports(${module}.pxd)
      endif()
    endforeach()
  endforeach()
  set(cimports ${cimports} PARENT_SCOPE)
endfunction()

# These are built again for wider registers, and offby/kernels/__init__.py picks one at import.
set(vector_loops bins clock deviances distinct formulas micros nulls rows sliding terms)
if(MSVC OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(vector_loops)
endif()
list(TRANSFORM vector_loops PREPEND offby/kernels/)

file(GLOB_RECURSE declarations RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS offby/*.pxd)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${declarations})
foreach(declaration ${declarations})
  string(REGEX REPLACE "\\.pxd$" "" module ${declaration})
  string(REPLACE "/" "_" target ${module})
  get_filename_component(folder ${module} DIRECTORY)
  get_filename_component(name ${module} NAME)
  if(name STREQUAL "native")  # inline only
    continue()
  endif()
  set(cimports)
  find_cimports(${declaration})
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${target}.c)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND Python::Interpreter -m cython -3 -f -X ${directives}
            -I ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${module}.py -o ${generated}
    DEPENDS ${module}.py ${cimports}
    VERBATIM)
  if(NOT module IN_LIST vector_loops)
    add_extension(${target} ${generated} ${folder} ${name})
  elseif(SKBUILD_STATE STREQUAL "editable")  # runs only where it was built
    add_extension(${target} ${generated} ${folder} ${name} -march=native)
  else()
    add_extension(${target} ${generated} ${folder} ${name})
    add_extension(${target}_avx2 ${generated} ${folder}/avx2 ${name} -mavx2)
    # Every processor that gets these has BW too, and Clang 14 crashes without it.
    add_extension(${target}_avx512 ${generated} ${folder}/avx512 ${name}
                  -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
    add_dependencies(${target}_avx2 ${target})
    add_dependencies(${target}_avx512 ${target})
  endif()
endforeach()
