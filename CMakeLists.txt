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
  csrc/base/disk_table.cpp
  csrc/base/pool.cpp
  csrc/base/spool.cpp
  csrc/base/temporary_file.cpp
  csrc/cache/block_survey.cpp
  csrc/cache/cache.cpp
  csrc/cache/cluster.cpp
  csrc/cache/llama_store.cpp
  csrc/cache/marker_cache.cpp
  csrc/cache/reuse_profile.cpp
  csrc/cache/rules.cpp
  csrc/cache/sglang_scheduler.cpp
  csrc/cache/sglang_tree.cpp
  csrc/cache/vllm.cpp
  csrc/diagnosis/call_archive.cpp
  csrc/diagnosis/change.cpp
  csrc/diagnosis/cold.cpp
  csrc/diagnosis/difference.cpp
  csrc/diagnosis/ledger.cpp
  csrc/diagnosis/lineage.cpp
  csrc/diagnosis/naming.cpp
  csrc/diagnosis/overlap.cpp
  csrc/diagnosis/passage_index.cpp
  csrc/diagnosis/prefix_tree.cpp
  csrc/diagnosis/unread_entry.cpp
  csrc/diagnosis/usage_ledger.cpp
  csrc/diagnosis/verdict.cpp
  csrc/formats/latency.cpp
  csrc/formats/litellm.cpp
  csrc/formats/request_reader.cpp
  csrc/formats/start_time.cpp
  csrc/formats/survey.cpp
  csrc/formats/trace.cpp
  csrc/formats/wrapper.cpp
  csrc/json/parser.cpp
  csrc/json/records.cpp
  csrc/json/writer.cpp
  csrc/rejections/anthropic.cpp
  csrc/rejections/gemini.cpp
  csrc/rejections/openai.cpp
  csrc/rejections/rejections.cpp
  csrc/render/chat_template.cpp
  csrc/render/filters.cpp
  csrc/render/generic_layout.cpp
  csrc/render/globals.cpp
  csrc/render/image_rule.cpp
  csrc/render/interpreter.cpp
  csrc/render/loop_memo.cpp
  csrc/render/methods.cpp
  csrc/render/operators.cpp
  csrc/render/origin_search.cpp
  csrc/render/prepare.cpp
  csrc/render/program.cpp
  csrc/render/server.cpp
  csrc/render/strings.cpp
  csrc/render/tests.cpp
  csrc/render/workspace.cpp
  csrc/replay/analysis.cpp
  csrc/replay/bill.cpp
  csrc/replay/replay.cpp
  csrc/replay/simulation.cpp
  csrc/request/history.cpp
  csrc/request/log_file.cpp
  csrc/request/message.cpp
  csrc/request/message_archive.cpp
  csrc/request/message_store.cpp
  csrc/request/parameter.cpp
  csrc/request/repeats.cpp
  csrc/request/response_chains.cpp
  csrc/request/time.cpp
  csrc/shapes/anthropic.cpp
  csrc/shapes/body.cpp
  csrc/shapes/catalogue.cpp
  csrc/shapes/chat.cpp
  csrc/shapes/converse.cpp
  csrc/shapes/gemini.cpp
  csrc/shapes/image_size.cpp
  csrc/shapes/interactions.cpp
  csrc/shapes/media.cpp
  csrc/shapes/part_list.cpp
  csrc/shapes/response.cpp
  csrc/shapes/responses.cpp
  csrc/shapes/turn.cpp
  csrc/shapes/usage.cpp
  csrc/tokens/ascii_words.cpp
  csrc/tokens/byte_pairs.cpp
  csrc/tokens/call.cpp
  csrc/tokens/counter.cpp
  csrc/tokens/digest.cpp
  csrc/tokens/estimator.cpp
  csrc/tokens/own_tokenizer.cpp
  csrc/tokens/tokenizer_encoder.cpp
  csrc/tokens/words.cpp
  csrc/totals/breaks.cpp
  csrc/totals/composition.cpp
  csrc/totals/conversations.cpp
  csrc/totals/dearest.cpp
  csrc/totals/groups.cpp
  csrc/totals/journal.cpp
  csrc/totals/notes.cpp
  csrc/totals/result_costs.cpp
  csrc/totals/shortfalls.cpp
  csrc/totals/subject.cpp
  csrc/totals/timeline.cpp
  csrc/transcripts/claude_code.cpp
  csrc/transcripts/claude_signs.cpp
  csrc/transcripts/signs.cpp
  csrc/transcripts/turn.cpp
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
  csrc/bindings/journal.cpp
  csrc/bindings/logs.cpp
  csrc/bindings/module.cpp
  csrc/bindings/outline.cpp
  csrc/bindings/shards.cpp
  csrc/bindings/shared_values.cpp
  csrc/bindings/tokens.cpp
  csrc/bindings/transcripts.cpp
  csrc/bindings/values.cpp
)
# The bindings handle whole batches, so their speed matters less than their time to compile.
target_compile_options(_core PRIVATE $<IF:$<CONFIG:Debug>,-O0,-O1>)
# These run on every call of a wrapped client, or on every value of a log.
set_source_files_properties(
  csrc/bindings/outline.cpp csrc/bindings/shared_values.cpp csrc/bindings/values.cpp
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
target_link_libraries(_core PRIVATE engine)
install(TARGETS _core DESTINATION pycontext)
