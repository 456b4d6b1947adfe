#pragma once
#include "transcripts/claude_line.hpp"
#include "transcripts/signs.hpp"

/// The lines of Claude Code's transcripts that tell of a change to the prompt or its settings.
namespace pycontext::transcripts::claude {

/// For any line but those of a model's answer.
void watch_line(Signs& signs, const Line& line);
/// For the first line of an answer.
void watch_call(Signs& signs, const Line& line);
/// What an answer calls takes effect in the next request.
void watch_tool(Signs& signs, const Line& line, const Value& block);

}  // namespace pycontext::transcripts::claude
