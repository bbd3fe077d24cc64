// The command line: every option is `--name value`, so that a value may hold any character.
#include <charconv>
#include <sstream>

#include "harness.h"

namespace benchtasks {
namespace {

int64_t count(const std::string& name, const std::string& text) {
  int64_t value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0) {
    throw Failure("runner-usage", name + " takes a whole number, not '" + text + "'");
  }
  return value;
}

Shape shape(const std::string& text) {
  Shape sizes;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, ',');) sizes.push_back(count("--shape", part));
  return sizes;
}

}  // namespace

Options parse_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string name = argv[i];
    if (name == "--outputs") {
      options.outputs = true;
      continue;
    }
    if (name == "--reload") {
      options.reload = true;
      continue;
    }
    if (++i == argc) throw Failure("runner-usage", name + " needs a value");
    const std::string value = argv[i];
    const size_t equals = value.find('=');
    if (name == "--model") {
      options.model = value;
    } else if (name == "--method") {
      options.method = value;
    } else if (name == "--threads") {
      options.threads = static_cast<int>(count(name, value));
    } else if (name == "--warmup") {
      options.warmup = count(name, value);
    } else if (name == "--iterations") {
      options.iterations = count(name, value);
    } else if (name == "--turns") {
      options.turns = count(name, value);
    } else if (name == "--lead-in") {
      options.lead_in = count(name, value);
    } else if (name == "--duration") {
      options.duration = std::chrono::nanoseconds(count(name, value));
    } else if (name == "--period") {
      options.period = std::chrono::nanoseconds(count(name, value));
    } else if (name == "--prompt-tokens") {
      options.workload.prompt_tokens = count(name, value);
    } else if (name == "--new-tokens") {
      options.workload.new_tokens = count(name, value);
    } else if (name == "--depth") {
      options.workload.depth = count(name, value);
    } else if (name == "--vocabulary") {
      options.workload.vocabulary = count(name, value);
    } else if (name == "--chunk" || name == "--whole-chunk") {
      options.workload.chunk = count(name, value);
      options.workload.whole_chunks = name == "--whole-chunk";
    } else if (name == "--samples") {
      options.samples = value;
    } else if (name == "--input") {
      options.inputs.push_back({value, std::nullopt, std::nullopt});
    } else if (name == "--shape" && !options.inputs.empty()) {
      options.inputs.back().shape = shape(value);
    } else if (name == "--data") {
      options.data.push_back(value);
    } else if (name == "--trace") {
      options.trace = value;
    } else if (name == "--set" && equals != std::string::npos) {
      options.set[value.substr(0, equals)] = value.substr(equals + 1);
    } else {
      throw Failure("runner-usage", "can't use " + name + " " + value);
    }
  }
  if (options.model.empty()) throw Failure("runner-usage", "--model is required");
  if (options.warmup + options.iterations == 0) throw Failure("runner-usage", "nothing to run");
  return options;
}

}  // namespace benchtasks
