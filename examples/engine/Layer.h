// One layer of a Llama with 4-bit weights, which decodes a token at a time.

#pragma once

#include "Checkpoint.h"
#include "Device.h"
#include "append.h"
#include "attention_finish_forward.h"
#include "attention_forward.h"
#include "rms_norm.h"
#include "rope.h"
#include "swiglu.h"
#include "w4a16_linear.h"

#include <bit>
#include <cmath>

inline float widen(Bf16 x) { return std::bit_cast<float>(uint32_t{x} << 16); }

/// Rounds a finite number to the nearest, or at a tie to even.
inline Bf16 narrow(float x) {
  auto bits = std::bit_cast<uint32_t>(x);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// Linear layers that share an input, stacked so that they take one launch.
struct Weights {
  static constexpr int64_t group = 128;
  struct Part {
    std::string name;
    int64_t rows;
  };

  Weights(Stream &stream, const Checkpoint &from, int64_t columns,
          const std::vector<Part> &parts)
      : columns(columns) {
    for (const Part &part : parts)
      rows += part.rows;
    int64_t groups = (columns + group - 1) / group, first = 0;
    std::vector<int32_t> words;
    std::vector<Bf16> table(groups * rows);
    for (const auto &[name, count] : parts) {
      for (const char *extra : {".weight_zero_point", ".weight_g_idx", ".bias"})
        if (from.has(name + extra))
          throw std::runtime_error("this example cannot apply " + name + extra);
      // As bytes, these words are what the kernel takes. Its scales are the
      // transpose of the file's.
      auto own = from.read<int32_t>(name + ".weight_packed", "I32",
                                    {count, columns / 8});
      words.insert(words.end(), own.begin(), own.end());
      auto stored =
          from.read<Bf16>(name + ".weight_scale", "BF16", {count, groups});
      for (int64_t i = 0; i < count * groups; ++i)
        table[i % groups * rows + first + i / groups] = stored[i];
      first += count;
    }
    packed = reinterpret_cast<uint8_t *>(stream.upload(words));
    scales = stream.upload(table);
  }

  int64_t rows = 0, columns;
  const uint8_t *packed;
  const Bf16 *scales;
};

class Layer {
public:
  /// The cache has room for `capacity` tokens.
  Layer(Stream &stream, const Checkpoint &from, const std::string &prefix,
        int64_t capacity)
      : stream(stream), from(from), prefix(prefix), capacity(capacity) {}

  /// Sets what differs from one token to the next, apart from its state.
  void moveTo(int32_t token) {
    std::vector<Bf16> cosines(width), sines(width);
    for (int64_t i = 0; i < width; ++i) {
      double angle = token * std::pow(theta, -2.0 * (i % (width / 2)) / width);
      cosines[i] = narrow(std::cos(angle));
      sines[i] = narrow(std::sin(angle));
    }
    stream.write(cos, cosines);
    stream.write(sin, sines);
    stream.write(position, {token});
    // Each query sees the keys from 0, which is already there, up to its own.
    stream.write(ranges + sharing, std::vector<int32_t>(sharing, token + 1));
  }

  /// The hidden state is x + residual, before and after, so that the next
  /// layer's norm can do the last addition.
  void enqueue(Bf16 *x, Bf16 *residual) {
    normalise(x, residual, attentionNorm);
    multiply(x, qkvWeights, qkv);
    attend();
    multiply(attended, outWeights, x);
    normalise(x, residual, mlpNorm);
    multiply(x, gateUpWeights, gateUp);
    swiglu(stream, {.N = inner, .gate{gateUp}, .up{gateUp + inner}, .y{gated}});
    multiply(gated, downWeights, x);
  }

private:
  void normalise(Bf16 *x, Bf16 *residual, const Bf16 *weight) {
    rmsNorm(stream, {.M = 1,
                     .N = hidden,
                     .x{x},
                     .residual{residual},
                     .weight{weight},
                     .eps = eps,
                     .y{x},
                     .sum{residual}});
  }

  void multiply(const Bf16 *x, const Weights &w, Bf16 *y) {
    linear(stream, {.M = 1,
                    .K = w.columns,
                    .N = w.rows,
                    .x{x},
                    .w{w.packed},
                    .scale{w.scales},
                    .y{y}});
  }

  void attend() {
    const Bf16 *k = qkv + heads * width, *v = k + kvHeads * width;
    Bf16 *q = rotated, *turnedK = rotated + heads * width;
    rope(stream, {.L = 1,
                  .M = 1,
                  .H = heads,
                  .N = width,
                  .G = kvHeads,
                  .cos{cos},
                  .sin{sin},
                  .q{qkv},
                  .k{k},
                  .q_out{q},
                  .k_out{turnedK}});
    append(stream, {.G = kvHeads,
                    .D = width,
                    .N = capacity,
                    .k{turnedK},
                    .v{v},
                    .position{position},
                    .keys{keys},
                    .values{values}});

    // The heads that share keys are the rows of one tile, so the cache is read
    // once.
    auto common = [&](auto args) {
      args.B = args.P = 1;
      args.H = args.G = kvHeads;
      args.M = sharing;
      args.N = capacity;
      args.Z = splits;
      args.q.data = q;
      args.k.data = keys;
      args.v.data = values;
      args.ranges.data = ranges;
      args.scale = 1 / std::sqrt(float{width});
      return args;
    };
    forward(stream, common(attention_forward_args{.o{parts}, .lse{partSums}}));
    finish(stream,
           common(attention_finish_forward_args{
               .parts{parts}, .part_lse{partSums}, .o{attended}, .lse{sums}}));
  }

  int64_t size(const char *key) const { return std::llround(from.number(key)); }

  const Bf16 *gain(const char *name) {
    return stream.upload(from.read<Bf16>(prefix + name, "BF16", {hidden}));
  }

  static constexpr int64_t width = HEAD_WIDTH;
  /// How many blocks share each head's keys.
  static constexpr int64_t splits = 16;

  Stream &stream;
  /// Only read while the layer is made.
  const Checkpoint &from;
  std::string prefix;
  int64_t capacity;
  int64_t hidden = size("hidden_size"), inner = size("intermediate_size");
  int64_t heads = size("num_attention_heads");
  int64_t kvHeads = size("num_key_value_heads"), sharing = heads / kvHeads;
  float eps = from.number("rms_norm_eps");
  double theta = from.number("rope_theta");

  const Bf16 *attentionNorm = gain("input_layernorm.weight");
  const Bf16 *mlpNorm = gain("post_attention_layernorm.weight");
  Weights qkvWeights{stream,
                     from,
                     hidden,
                     {{prefix + "self_attn.q_proj", heads * width},
                      {prefix + "self_attn.k_proj", kvHeads * width},
                      {prefix + "self_attn.v_proj", kvHeads * width}}};
  Weights outWeights{
      stream, from, heads * width, {{prefix + "self_attn.o_proj", hidden}}};
  Weights gateUpWeights{
      stream,
      from,
      hidden,
      {{prefix + "mlp.gate_proj", inner}, {prefix + "mlp.up_proj", inner}}};
  Weights downWeights{
      stream, from, inner, {{prefix + "mlp.down_proj", hidden}}};

  Bf16 *cos = stream.zeros<Bf16>(width), *sin = stream.zeros<Bf16>(width);
  int32_t *position = stream.zeros<int32_t>(1);
  int32_t *ranges = stream.zeros<int32_t>(2 * sharing);
  Bf16 *keys = stream.zeros<Bf16>(kvHeads * capacity * width);
  Bf16 *values = stream.zeros<Bf16>(kvHeads * capacity * width);
  Bf16 *qkv = stream.zeros<Bf16>(qkvWeights.rows);
  Bf16 *rotated = stream.zeros<Bf16>((heads + kvHeads) * width);
  float *parts = stream.zeros<float>(splits * heads * width);
  float *partSums = stream.zeros<float>(splits * heads);
  float *sums = stream.zeros<float>(heads);
  Bf16 *attended = stream.zeros<Bf16>(heads * width);
  Bf16 *gateUp = stream.zeros<Bf16>(2 * inner);
  Bf16 *gated = stream.zeros<Bf16>(inner);

  KERNEL(rms_norm) rmsNorm;
  KERNEL(w4a16_linear) linear;
  KERNEL(rope) rope;
  KERNEL(append) append;
  KERNEL(attention_forward) forward;
  KERNEL(attention_finish_forward) finish;
  KERNEL(swiglu) swiglu;
};
