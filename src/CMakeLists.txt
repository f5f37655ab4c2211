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
  add_compile_options(/O2 /fp:precise /D__builtin_prefetch=__noop)
else()
  # No fast-math and no fused multiply-add: compensated sums need each rounding as written.
  add_compile_options(-O3 -fno-math-errno -fno-trapping-math -ffp-contract=off)
endif()
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # GCC vectorises a loop over lanes only with its term inlined, and if it is not unrolled first.
  set(vectorise -finline-limit=4000 --param=inline-unit-growth=1000
                --param=large-function-growth=2000 --param=large-stack-frame=100000
                --param=max-completely-peel-times=6)
  foreach(module terms distinct moments sliding)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/offby_core_${module}.c
                                PROPERTIES COMPILE_OPTIONS "${vectorise}")
  endforeach()
endif()

function(add_extension target source folder name)
  python_add_library(${target} MODULE ${source} WITH_SOABI)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_compile_options(${target} PRIVATE ${ARGN})
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

file(GLOB_RECURSE declarations RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS offby/*.pxd)
list(REMOVE_ITEM declarations offby/core/native.pxd)  # inline only
foreach(declaration ${declarations})
  string(REGEX REPLACE "\\.pxd$" "" module ${declaration})
  string(REPLACE "/" "_" target ${module})
  get_filename_component(folder ${module} DIRECTORY)
  get_filename_component(name ${module} NAME)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${target}.c)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND Python::Interpreter -m cython -3 -f -X ${directives}
            -I ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${module}.py -o ${generated}
    DEPENDS ${module}.py ${declarations} offby/core/native.pxd  # Cython's own list has gaps
    VERBATIM)
  add_extension(${target} ${generated} ${folder} ${name})
endforeach()

# The vector loops again for wider registers. offby/core/__init__.py picks one at import.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MSVC
   AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  foreach(module core/bins core/clock core/distinct core/formulas core/micros core/moments
                 core/sliding core/terms river/exact river/spread)
    string(REPLACE "/" "_" target offby/${module})
    get_filename_component(folder offby/${module} DIRECTORY)
    get_filename_component(name ${module} NAME)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/${target}.c)
    add_extension(${target}_avx2 ${generated} ${folder}/avx2 ${name} -mavx2)
    add_extension(${target}_avx512 ${generated} ${folder}/avx512 ${name}
                  -mavx512f -mavx512dq -mavx512vl -mprefer-vector-width=512)
    add_dependencies(${target}_avx2 ${target})
    add_dependencies(${target}_avx512 ${target})
  endforeach()
endif()
