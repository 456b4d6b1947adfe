#include <pybind11/functional.h>
#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <cstring>

#include "bindings/areas.hpp"
#include "cache/visit.hpp"
#include "render/chat_template.hpp"
#include "render/generic_layout.hpp"
#include "render/plain_layout.hpp"
#include "tokens/call.hpp"
#include "tokens/estimator.hpp"
#include "tokens/tokenizer_encoder.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

template <class T>
std::vector<T> unpack(const py::handle& packed) {
  const py::buffer_info view = packed.cast<py::buffer>().request();
  std::vector<T> items(static_cast<std::size_t>(view.size * view.itemsize) / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), view.ptr, items.size() * sizeof(T));
  return items;
}

/// Calls a `pycontext.tokens.tokenizer.Tokenizer`.
class PythonEncoder final : public TokenizerEncoder {
 public:
  PythonEncoder(py::object tokenizer, std::shared_ptr<OwnTokenizer> own)
      : TokenizerEncoder(std::move(own)),
        tokenizer_(new py::object(std::move(tokenizer)), [](const py::object* object) {
          const py::gil_scoped_acquire gil;
          delete object;
        }) {}

 protected:
  std::optional<FlatTokens> encode_quickly(std::span<const std::string_view> texts) override {
    const py::gil_scoped_acquire gil;
    const py::object result =
        tokenizer_->attr("encode_quickly")(std::vector(texts.begin(), texts.end()));
    if (result.is_none()) return std::nullopt;
    const py::tuple parts = result;
    return FlatTokens{unpack<Token>(parts[0]), unpack<std::uint64_t>(parts[1]), {}};
  }

  std::vector<std::uint32_t> token_sizes() override {
    const py::gil_scoped_acquire gil;
    return unpack<std::uint32_t>(tokenizer_->attr("token_sizes")());
  }

  FlatTokens locate(std::span<const std::string_view> texts) override {
    const py::gil_scoped_acquire gil;
    const py::tuple parts = tokenizer_->attr("locate")(std::vector(texts.begin(), texts.end()));
    return {unpack<Token>(parts[0]), unpack<std::uint64_t>(parts[1]),
            unpack<std::uint32_t>(parts[2])};
  }

 private:
  std::shared_ptr<py::object> tokenizer_;
};

/// Gives the text, or nothing and the reason.
using PythonFallback = std::function<std::pair<std::optional<std::string>, std::string>(
    const std::string&, std::optional<Microseconds>)>;

render::TemplateSource template_source(std::string lowered, render::Needs needs,
                                       PythonFallback render) {
  return {std::move(lowered), needs,
          [render = std::move(render)](const std::string& variables, auto time) {
            auto [text, reason] = render(variables, time);
            if (!text) throw render::Rejected(reason);
            return std::move(*text);
          }};
}

constexpr render::Unicode kUnicode{
    // This reads a constant table, and so needs no GIL.
    .is_printable = [](char32_t code) { return Py_UNICODE_ISPRINTABLE(code) != 0; },
    .change_case =
        [](std::string_view text, render::Case wanted) {
          const char* method = wanted == render::Case::Lower   ? "lower"
                               : wanted == render::Case::Upper ? "upper"
                                                               : "capitalize";
          const py::gil_scoped_acquire gil;
          return py::str(text).attr(method)().cast<std::string>();
        }};

using Table = std::map<std::string, double>;

render::Conventions conventions(const Table& table) {
  const auto count = [&](const char* key) { return static_cast<std::size_t>(table.at(key)); };
  return {.request = count("request"),
          .system = count("system"),
          .message = count("message"),
          .chat_tools = count("chat_tools"),
          .other_tools = count("other_tools"),
          .tool = count("tool"),
          .forced_tool = count("forced_tool"),
          .thinking = count("thinking"),
          .citations = count("citations"),
          .schema = count("schema"),
          .tool_call = count("tool_call"),
          .tool_result = count("tool_result"),
          .shows_schema = count("shows_schema") != 0,
          .drops_old_reasoning = count("drops_old_reasoning") != 0,
          .separates_parts = count("separates_parts") != 0};
}

Weights weights(const Table& table, const py::bytes& packed) {
  auto ngrams = unpack<std::int16_t>(packed);
  if (!ngrams.empty() && ngrams.size() != Ngrams::kSize)
    throw py::value_error("not a table of n-grams");
  return {.word = table.at("word"),
          .fragment = table.at("fragment"),
          .digits = table.at("digits"),
          .symbols = table.at("symbols"),
          .space = table.at("space"),
          .foreign = table.at("foreign"),
          .schema_word = table.at("schema_word"),
          .schema_other = table.at("schema_other"),
          .ngrams = {std::move(ngrams)}};
}

/// Sixteen bytes for each block of the prompt, a partial last one included.
py::bytes block_keys(const Call& call, std::size_t block_size) {
  const BlockKey seed{hash(call.request.model()), hash(call.request.cache_salt)};
  pool::Vector<BlockKey> keys;
  BlockChain chain(block_size, seed, keys);
  for (const PlacedPiece& placed : call.prompt.pieces) chain.add(placed.tokens());
  std::vector<Token> rest;
  call.prompt.append_tokens(rest, keys.size() * block_size);
  if (!rest.empty()) keys.push_back(digest(bytes_of(rest), keys.empty() ? seed : keys.back()));
  return bytes_of(keys);
}

OwnTokenizer::Listed listed(const py::dict& ids) {
  OwnTokenizer::Listed tokens;
  tokens.reserve(ids.size());
  for (const auto [text, id] : ids)
    tokens.emplace_back(py::reinterpret_borrow<py::bytes>(text), id.cast<Token>());
  return tokens;
}

void register_own_tokenizer(py::module_& module) {
  using Options = OwnTokenizer::Options;
  py::native_enum<WordPattern::Family>(module, "WordFamily", "enum.Enum")
      .value("GPT2", WordPattern::Family::Gpt2)
      .value("GPT4", WordPattern::Family::Gpt4)
      .value("CASED", WordPattern::Family::Cased)
      .value("DEEPSEEK", WordPattern::Family::DeepSeek)
      .finalize();
  py::native_enum<Spacing::Prefix>(module, "SpacePrefix", "enum.Enum")
      .value("NEVER", Spacing::Prefix::Never)
      .value("FIRST", Spacing::Prefix::First)
      .value("FIRST_EVEN_IF_SPACED", Spacing::Prefix::FirstEvenIfSpaced)
      .value("ALWAYS", Spacing::Prefix::Each)
      .value("EVEN_IF_SPACED", Spacing::Prefix::EachEvenIfSpaced)
      .finalize();
  py::class_<WordPattern>(module, "WordPattern")
      .def(py::init<WordPattern::Family, bool, std::size_t, bool>());
  py::class_<Spacing>(module, "Spacing").def(py::init<Spacing::Prefix, bool>());
  py::class_<Options>(module, "OwnOptions")
      .def(py::init<>())
      .def_readwrite("pattern", &Options::pattern)
      .def_readwrite("spacing", &Options::spacing)
      .def_readwrite("seam", &Options::seam)
      .def_readwrite("refused", &Options::refused)
      .def_readwrite("opening", &Options::opening)
      .def_readwrite("threads", &Options::threads)
      .def("classify_with", [](Options& options, const py::function& ask,
                               const std::optional<decltype(Options::is_normal)>& is_normal) {
        options.ask = ask.cast<Characters::Ask>();
        options.is_normal = is_normal.value_or(nullptr);
      });
  py::classh<OwnTokenizer>(module, "OwnTokenizer")
      .def(py::init([](Bytes document, const Options& options) {
        const py::gil_scoped_release others_may_run;
        return std::make_unique<OwnTokenizer>(document, options);
      }))
      .def(py::init([](const py::dict& ranks, const py::dict& added, const Options& options) {
        return std::make_unique<OwnTokenizer>(BytePairs(listed(ranks)), listed(added), options);
      }))
      .def(py::init([](const py::dict& pieces,
                       const std::vector<std::optional<std::uint32_t>>& ranks,
                       const py::dict& added, const Options& options) {
        return std::make_unique<OwnTokenizer>(BytePairs(listed(pieces), ranks), listed(added),
                                              options);
      }));
}

}  // namespace

void register_tokens(py::module_& module) {
  py::register_exception<render::Rejected>(module, "Rejected");
  py::register_exception<render::Runaway>(
      module, "Runaway", py::module_::import("pycontext.base.errors").attr("InputError"));
  py::class_<render::Needs>(module, "Needs")
      .def(py::init<bool, bool, bool, bool>(), py::arg("knows_developer"),
           py::arg("loops_over_content"), py::arg("is_hosted"), py::arg("is_verbatim") = false);
  py::native_enum<render::BillingHeader>(module, "BillingHeader", "enum.Enum")
      .value("KEPT", render::BillingHeader::Kept)
      .value("DROPPED", render::BillingHeader::Dropped)
      .value("DROPPED_FROM_SYSTEM", render::BillingHeader::DroppedFromSystem)
      .value("MASKED", render::BillingHeader::Masked)
      .finalize();
  py::native_enum<render::Cover>(module, "Cover", "enum.Enum")
      .value("LARGEST_FIT", render::Cover::LargestFit)
      .value("WHOLE_PATCHES", render::Cover::WholePatches)
      .value("TILES", render::Cover::Tiles)
      .value("GRID", render::Cover::Grid)
      .finalize();
  py::class_<render::ImageCost>(module, "ImageCost")
      .def(py::init<render::Cover, double, double, double, double, double, double>(),
           py::arg("cover"), py::kw_only(), py::arg("square") = 1, py::arg("long_edge") = 0,
           py::arg("short_edge") = 0, py::arg("budget") = 0, py::arg("each") = 1,
           py::arg("base") = 0);
  py::class_<render::TemplateSource>(module, "TemplateSource").def(py::init(&template_source));

  py::classh<render::Layout>(module, "Layout")
      .def_static("generic",
                  [](const Table& table) -> std::shared_ptr<render::Layout> {
                    return std::make_shared<render::GenericLayout>(conventions(table));
                  })
      .def_static("plain",
                  []() -> std::shared_ptr<render::Layout> {
                    return std::make_shared<render::PlainLayout>();
                  })
      .def_static("chat_template",
                  [](std::vector<render::TemplateSource> sources,
                     std::vector<std::string> cuts) -> std::shared_ptr<render::Layout> {
                    return std::make_shared<render::ChatTemplate>(
                        std::move(sources), std::move(cuts), render::Limits{}, kUnicode);
                  });
  register_own_tokenizer(module);
  py::class_<Ngrams>(module, "Ngrams")
      .def_readonly_static("SIZE", &Ngrams::kSize)
      .def_readonly_static("STEPS", &Ngrams::kSteps)
      .def_static("indices", &Ngrams::indices);
  py::classh<Encoder>(module, "Encoder")
      .def_static(
          "estimator",
          [](const Table& table, const py::bytes& ngrams,
             std::size_t threads) -> std::shared_ptr<Encoder> {
            return std::make_shared<Estimator>(weights(table, ngrams), threads);
          },
          py::arg("numbers"), py::arg("ngrams") = py::bytes(), py::arg("threads") = 1)
      .def_static(
          "tokenizer",
          [](py::object tokenizer,
             const std::optional<std::shared_ptr<OwnTokenizer>>& own) -> std::shared_ptr<Encoder> {
            return std::make_shared<PythonEncoder>(std::move(tokenizer), own.value_or(nullptr));
          });
  py::classh<Counter>(module, "Counter")
      .def(py::init<std::shared_ptr<render::Layout>, std::shared_ptr<Encoder>, bool, std::size_t>())
      .def_readwrite("document_tags", &Counter::document_tags)
      .def_readwrite("completion_start", &Counter::completion_start)
      .def_readwrite("chat_start", &Counter::chat_start)
      .def("ask_for_room",
           [](Counter& counter, std::function<void(std::size_t)> make_room) {
             counter.encoder().make_room = std::move(make_room);
           })
      .def("set_server",
           [](Counter& counter, render::BillingHeader header,
              const std::optional<render::ImageRule>& images) {
             // An open model has an image processor of its own.
             counter.server() = {header, counter.is_exact() ? std::nullopt : images};
           })
      .def("text", &Counter::text, WithoutGil());

  py::classh<Call>(module, "Call")
      .def_readonly("request", &Call::request)
      .def_property_readonly("buckets", [](const Call& call) { return call.prompt.buckets.counts; })
      .def_readonly("has_tokenizer", &Call::has_tokenizer)
      .def_property_readonly("generated_tokens",
                             [](const Call& call) {
                               return call.generated ? std::optional(call.generated->size() + 1)
                                                     : std::nullopt;
                             })
      .def("block_keys", &block_keys)
      .def_property_readonly("tokens", [](const Call& call) {
        std::vector<Token> tokens;
        call.prompt.append_tokens(tokens);
        return tokens;
      });
  py::class_<CallBatch>(module, "CallBatch")
      .def("__len__", [](const CallBatch& batch) { return batch.calls.size(); })
      .def_readonly("calls", &CallBatch::calls)
      .def_property_readonly("most_tokens",
                             [](const CallBatch& batch) {
                               std::size_t most = 0;
                               for (const CallPtr& call : batch.calls)
                                 most = std::max(most, call->prompt.size);
                               return most;
                             })
      .def_property_readonly("skipped", [](const CallBatch& batch) { return batch.skipped; });
  py::class_<RenderedBatch>(module, "RenderedBatch")
      .def("encode", &CallCounter::encode, WithoutGil());
  py::class_<CallCounter>(module, "CallCounter")
      .def(py::init<CallCounter::Choose>())
      .def("render", &CallCounter::render, WithoutGil());
}

}  // namespace pycontext::bindings
