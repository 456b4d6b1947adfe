cmake_minimum_required(VERSION 3.18...3.31)
project(pycontext LANGUAGES CXX)

option(PYCONTEXT_STRICT "Treat compiler warnings as errors" OFF)
option(PYCONTEXT_FUZZ "Build the fuzzers in place of the module; needs Clang" OFF)
set(PYCONTEXT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${PYCONTEXT_STRICT}>:-Werror>)
# GCC 12 sees overlapping copies in plain std::string concatenation.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
if(PYCONTEXT_SANITIZE)
  add_compile_options(-fsanitize=${PYCONTEXT_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  if(PYCONTEXT_SANITIZE MATCHES address)
    add_compile_definitions(PYCONTEXT_CHECKS_MEMORY)
  endif()
  add_link_options(-fsanitize=${PYCONTEXT_SANITIZE})
endif()

add_library(engine STATIC
  csrc/analysis/analysis.cpp
  csrc/analysis/breaks.cpp
  csrc/analysis/composition.cpp
  csrc/analysis/conversations.cpp
  csrc/analysis/ledger.cpp
  csrc/analysis/remarks.cpp
  csrc/analysis/simulation.cpp
  csrc/analysis/timeline.cpp
  csrc/analysis/usage_ledger.cpp
  csrc/analysis/verdict.cpp
  csrc/base/pool.cpp
  csrc/cache/anthropic.cpp
  csrc/cache/block_survey.cpp
  csrc/cache/cache.cpp
  csrc/cache/cluster.cpp
  csrc/cache/expiring.cpp
  csrc/cache/llama_cpp.cpp
  csrc/cache/lru.cpp
  csrc/cache/marker_cache.cpp
  csrc/cache/openai_breakpoints.cpp
  csrc/cache/reuse_profile.cpp
  csrc/cache/rules.cpp
  csrc/cache/sglang.cpp
  csrc/cache/unlimited.cpp
  csrc/cache/vllm.cpp
  csrc/json/parser.cpp
  csrc/json/records.cpp
  csrc/json/writer.cpp
  csrc/logs/body.cpp
  csrc/logs/catalogue.cpp
  csrc/logs/litellm.cpp
  csrc/logs/log_reader.cpp
  csrc/logs/message.cpp
  csrc/logs/message_store.cpp
  csrc/logs/part_list.cpp
  csrc/logs/response.cpp
  csrc/logs/response_chains.cpp
  csrc/logs/time.cpp
  csrc/logs/trace.cpp
  csrc/logs/turn.cpp
  csrc/logs/usage.cpp
  csrc/logs/wrapper.cpp
  csrc/prefix/cause.cpp
  csrc/prefix/change.cpp
  csrc/prefix/difference.cpp
  csrc/prefix/lineage.cpp
  csrc/prefix/overlap.cpp
  csrc/prefix/passage_index.cpp
  csrc/prefix/prefix_tree.cpp
  csrc/render/chat_template.cpp
  csrc/render/filters.cpp
  csrc/render/generic_layout.cpp
  csrc/render/globals.cpp
  csrc/render/interpreter.cpp
  csrc/render/methods.cpp
  csrc/render/operators.cpp
  csrc/render/origin_search.cpp
  csrc/render/prepare.cpp
  csrc/render/program.cpp
  csrc/render/strings.cpp
  csrc/render/tests.cpp
  csrc/render/workspace.cpp
  csrc/tokens/ascii_words.cpp
  csrc/tokens/byte_level.cpp
  csrc/tokens/byte_pairs.cpp
  csrc/tokens/call.cpp
  csrc/tokens/counter.cpp
  csrc/tokens/digest.cpp
  csrc/tokens/estimator.cpp
  csrc/tokens/tokenizer_encoder.cpp
  csrc/tokens/words.cpp
)
target_include_directories(engine PUBLIC csrc)

if(PYCONTEXT_FUZZ)
  foreach(name log template)
    add_executable(${name}_fuzzer tests/fuzz/${name}_fuzzer.cpp)
    target_link_libraries(${name}_fuzzer PRIVATE engine -fsanitize=fuzzer)
  endforeach()
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core NO_EXTRAS
  csrc/bindings/analysis.cpp
  csrc/bindings/breakdowns.cpp
  csrc/bindings/caches.cpp
  csrc/bindings/logs.cpp
  csrc/bindings/module.cpp
  csrc/bindings/shards.cpp
  csrc/bindings/tokens.cpp
)
# The bindings handle whole batches, so their speed matters less than their time to compile.
target_compile_options(_core PRIVATE $<IF:$<CONFIG:Debug>,-O0,-O1>)
target_link_libraries(_core PRIVATE engine)
install(TARGETS _core DESTINATION pycontext)
