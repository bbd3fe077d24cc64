#include "outputs.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "records.h"

namespace benchtasks {
namespace {

// An output's entry in a JSON list.
void describe(const Output& output, std::string& list) {
  const auto& shape = output.shape;
  list += (list.empty() ? "{\"dtype\":" : ",{\"dtype\":") + json(output.dtype) +
          ",\"shape\":" + (shape ? json(shape->data(), shape->size()) : "null") +
          ",\"size\":" + json(static_cast<int64_t>(output.bytes.size())) + '}';
}

void write_list(const std::string& path, const std::string& entries) {
  const std::string list = '[' + entries + "]\n";
  write_file(path, list.data(), list.size());
}

void read_bytes(std::istream& file, void* room, size_t size) {
  if (file.read(static_cast<char*>(room), size)) return;
  throw Failure("runner-io", "can't read the file of samples");
}

int64_t read_number(std::istream& file) {
  int64_t number;
  read_bytes(file, &number, sizeof number);
  return number;
}

// Returns whether its shape is another than before.
bool read_input(std::istream& file, Input& input) {
  Shape shape(read_number(file));
  for (int64_t& length : shape) length = read_number(file);
  input.values.emplace(read_number(file));
  read_bytes(file, input.values->data(), input.values->size());
  const bool reshaped = input.shape != shape;
  input.shape = shape;
  return reshaped;
}

}  // namespace

void write_outputs(Adapter& adapter) {
  std::string list;
  int64_t index = 0;
  for (const Output& output : adapter.outputs()) {
    write_file("output-" + json(index++) + ".bin", output.bytes.data(), output.bytes.size());
    describe(output, list);
  }
  write_list("outputs.json", list);
}

void run_samples(Options options, int64_t& sample) {
  std::ifstream file(options.samples, std::ios::binary);
  std::ofstream values("samples.bin", std::ios::binary);
  const int64_t count = read_number(file);
  options.inputs.resize(read_number(file));
  std::unique_ptr<Adapter> adapter;
  std::string lists;
  for (sample = 1; sample <= count; ++sample) {
    bool reshaped = false;
    for (Input& input : options.inputs) reshaped |= read_input(file, input);
    if (adapter && (options.reload || (reshaped && !adapter->resizes()))) {
      adapter->finish();
      adapter.reset();
    }
    if (!adapter) {
      adapter = make_adapter(options);
      adapter->load();
    }
    adapter->prepare();
    adapter->set_inputs();
    adapter->run();
    std::string list;
    for (const Output& output : adapter->outputs()) {
      values.write(reinterpret_cast<const char*>(output.bytes.data()), output.bytes.size());
      describe(output, list);
    }
    lists += (lists.empty() ? "[" : ",[") + list + ']';
  }
  sample = 0;
  if (adapter) adapter->finish();
  if (!values.flush()) {
    throw Failure("runner-io", std::string("can't write samples.bin: ") + std::strerror(errno));
  }
  write_list("samples.json", lists);
}

}  // namespace benchtasks
