// Changes one field of a protobuf message, and mends the lengths of those around it. Plain changes
// of bytes seldom leave a message that parses.

#include <google/protobuf/io/coded_stream.h>

#include <random>
#include <string>
#include <vector>

extern "C" std::size_t LLVMFuzzerMutate(char* bytes, std::size_t length, std::size_t room)
    __attribute__((weak));

namespace {

constexpr std::uint32_t kNumber = 0;
constexpr std::uint32_t kBytes = 2;
constexpr std::uint32_t kFloat = 5;

struct Field {
  std::uint32_t tag = 0;
  std::uint64_t number = 0;
  std::string bytes;

  std::uint32_t kind() const { return tag % 8; }
};

/// Empty if the bytes are no message.
std::vector<Field> fields_of(const std::string& message) {
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  std::vector<Field> fields;
  while (!input.ExpectAtEnd() && input.BytesUntilLimit() != 0) {
    Field field{.tag = input.ReadTag(), .number = sizeof(float)};
    const bool has_number = field.kind() == kNumber || field.kind() == kBytes;
    if (field.tag < 8 || (has_number ? !input.ReadVarint64(&field.number) : field.kind() != kFloat))
      return {};
    if (field.kind() != kNumber &&
        (field.number > message.size() ||
         !input.ReadString(&field.bytes, static_cast<int>(field.number))))
      return {};
    fields.push_back(std::move(field));
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  const auto put = [&](std::uint64_t number) {
    for (; number >= 128; number /= 128) message += static_cast<char>(number % 128 + 128);
    message += static_cast<char>(number);
  };
  for (const Field& field : fields) {
    put(field.tag);
    if (field.kind() != kFloat) put(field.kind() == kNumber ? field.number : field.bytes.size());
    message += field.bytes;
  }
  return message;
}

/// Small numbers of either sign, and the neighbours of powers of two.
std::uint64_t awkward_number(std::mt19937& random) {
  const std::uint64_t centre = random() % 3 == 0 ? std::uint64_t{1} << random() % 64 : 2;
  return centre + random() % 9 - 4;
}

void change_bytes(std::string& bytes, bool may_resize) {
  const std::size_t length = bytes.size();
  bytes.resize(length + (may_resize ? 16 : 0));
  const std::size_t changed = LLVMFuzzerMutate(bytes.data(), length, bytes.size());
  if (may_resize) bytes.resize(changed);
}

void change(std::string& message, std::mt19937& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty() && !message.empty() && message.size() % 8 == 0 && random() % 2 == 0) {
    const std::uint64_t element = awkward_number(random);
    message.replace(random() % (message.size() / 8) * 8, 8, reinterpret_cast<const char*>(&element),
                    8);
    return;
  }
  if (fields.empty()) return change_bytes(message, message.empty() || random() % 2 == 0);
  // Longer fields hold more that could change.
  std::vector<double> weights;
  weights.reserve(fields.size());
  for (const Field& field : fields) weights.push_back(static_cast<double>(field.bytes.size() + 4));
  const auto chosen =
      fields.begin() + std::discrete_distribution(weights.begin(), weights.end())(random);
  const unsigned action = random() % 24;
  if (action == 0) {
    fields.erase(chosen);
  } else if (action == 1) {
    fields.insert(chosen, Field(*chosen));
  } else if (chosen->kind() == kNumber) {
    chosen->number = awkward_number(random);
  } else if (chosen->kind() == kFloat) {
    change_bytes(chosen->bytes, false);
  } else {
    change(chosen->bytes, random);
  }
  message = message_of(fields);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t length, std::size_t room,
                                               unsigned seed) {
  std::mt19937 random(seed);
  std::string message(bytes, length);
  if (random() % 8 != 0) {
    change(message, random);
    if (message.size() <= room) return message.copy(bytes, room);
  }
  return LLVMFuzzerMutate(bytes, length, room);
}
