#pragma once

// A tensor's rank is static, but that of `Squeeze(x: [n, m])` depends on whether n and m are 1.
// Import guesses, and each call checks the guess. If the rest of the model, or the declared rank of
// an output, does not fit it, import starts again with other guesses.

#include "format/model.hpp"

namespace croton::onnx {

class Guesses {
 public:
  /// Whether to take the less likely answer to one of a node's questions.
  bool is_contrary(const Node& node, int question) {
    const auto [answer, is_new] = answers_.try_emplace({&node, question}, false);
    if (is_new) order_.push_back(answer);
    return answer->second;
  }

  bool empty() const { return order_.empty(); }

  /// Changes the latest guess that has not been changed, and forgets those after it. False if there
  /// is none.
  bool revise() {
    for (; !empty() && order_.back()->second; order_.pop_back()) answers_.erase(order_.back());
    if (!empty()) order_.back()->second = true;
    return !empty();
  }

 private:
  using Answers = std::map<std::pair<const Node*, int>, bool>;

  Answers answers_;
  std::vector<Answers::iterator> order_;
};

}  // namespace croton::onnx
