// Takes tokens through the first layer of a Llama that was saved as W4A16, one
// at a time, and prints each one's hidden state on a line.
//
//   engine FOLDER TOKEN...

#include "Layer.h"

#include <cstdio>

static void require(const Checkpoint &model, const std::string &key,
                    const std::string &wanted) {
  if (std::string found = model.setting(key); found != wanted)
    throw std::runtime_error("config.json must have " + wanted + " for " + key +
                             ", not '" + found + "'");
}

static int64_t parseToken(const std::string &word, int64_t vocabulary) {
  std::istringstream in(word);
  int64_t token = 0;
  if (!(in >> token) || !in.eof() || token < 0 || token >= vocabulary)
    throw std::runtime_error("a token must be from 0 to " +
                             std::to_string(vocabulary - 1) + ", not '" + word +
                             "'");
  return token;
}

static void run(const char *folder, const std::vector<std::string> &words) {
  Checkpoint model(folder);
  require(model, "model_type", "llama");
  require(model, "hidden_act", "silu");
  require(model, "rope_type", "default");
  require(model, "head_dim", std::to_string(HEAD_WIDTH));
  int64_t vocabulary = std::llround(model.number("vocab_size"));
  int64_t hidden = std::llround(model.number("hidden_size"));
  auto embedding = model.read<Bf16>("model.embed_tokens.weight", "BF16",
                                    {vocabulary, hidden});
  std::vector<int64_t> tokens;
  for (const std::string &word : words)
    tokens.push_back(parseToken(word, vocabulary));

  Stream stream;
  Layer layer(stream, model, "model.layers.0.", std::ssize(tokens));
  Bf16 *x = stream.zeros<Bf16>(hidden), *residual = stream.zeros<Bf16>(hidden);
  Graph graph(stream, [&] { layer.enqueue(x, residual); });

  for (int32_t position = 0; position < std::ssize(tokens); ++position) {
    auto row = embedding.begin() + tokens[position] * hidden;
    stream.write(x, std::vector<Bf16>(row, row + hidden));
    stream.write(residual, std::vector<Bf16>(hidden));
    layer.moveTo(position);
    graph.replay();
    auto last = stream.read(x, hidden), earlier = stream.read(residual, hidden);
    for (int64_t i = 0; i < hidden; ++i)
      std::printf("%g%c", widen(last[i]) + widen(earlier[i]),
                  i + 1 < hidden ? ' ' : '\n');
  }
}

int main(int count, char **arguments) try {
  if (count < 3)
    throw std::runtime_error("usage: engine FOLDER TOKEN...");
  run(arguments[1], {arguments + 2, arguments + count});
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
