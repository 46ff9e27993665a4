// Reads a folder that save_pretrained wrote. It looks names up in the text of
// the JSON, which is enough here; an engine would bring a parser.

#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

/// The bits of a bfloat16.
using Bf16 = uint16_t;

class Checkpoint {
public:
  explicit Checkpoint(const std::filesystem::path &folder) {
    std::ifstream settings(folder / "config.json");
    if (!std::getline(settings, config, '\0'))
      throw std::runtime_error(folder.string() + " has no config.json");
    for (const auto &entry : std::filesystem::directory_iterator(folder))
      if (entry.path().extension() == ".safetensors")
        files.push_back({entry.path(), readHeader(entry.path())});
  }

  /// The first value in config.json with this key, or "" if it has none.
  std::string setting(const std::string &key) const {
    std::smatch found;
    std::regex pattern('"' + key + R"("\s*:\s*"?([^\s",}]+))");
    return std::regex_search(config, found, pattern) ? found.str(1) : "";
  }

  double number(const std::string &key) const {
    double value = 0;
    if (!(std::istringstream(setting(key)) >> value) || value <= 0)
      throw std::runtime_error("config.json has no positive " + key);
    return value;
  }

  bool has(const std::string &name) const { return find(name).first; }

  /// The elements of a tensor, which must have this type and shape.
  template <class T>
  std::vector<T> read(const std::string &name, const std::string &type,
                      const std::vector<int64_t> &shape) const {
    auto [file, entry] = find(name);
    if (!file)
      throw std::runtime_error("the checkpoint has no " + name);
    std::string wanted;
    uint64_t count = 1;
    for (int64_t size : shape) {
      wanted += (wanted.empty() ? "" : ",") + std::to_string(size);
      count *= size;
    }
    uint64_t begin = 0, end = 0;
    char comma = 0;
    std::istringstream(field(entry, "data_offsets")) >> begin >> comma >> end;
    if (field(entry, "dtype") != type || field(entry, "shape") != wanted ||
        end - begin != count * sizeof(T))
      throw std::runtime_error(name + " must be " + type + "[" + wanted +
                               "], but is " + entry);

    uint64_t start = sizeof(uint64_t) + file->header.size();
    if (begin > end || end > std::filesystem::file_size(file->path) - start)
      throw std::runtime_error(file->path.string() + " ends before " + name);
    std::vector<T> elements(count);
    std::ifstream in(file->path, std::ios::binary);
    in.seekg(start + begin);
    if (!in.read(reinterpret_cast<char *>(elements.data()), end - begin))
      throw std::runtime_error("cannot read " + name);
    return elements;
  }

private:
  struct File {
    std::filesystem::path path;
    std::string header;
  };

  static std::string readHeader(const std::filesystem::path &path) {
    std::ifstream in(path, std::ios::binary);
    uint64_t size = 0;
    if (!in.read(reinterpret_cast<char *>(&size), sizeof size) ||
        size > std::filesystem::file_size(path) - sizeof size)
      throw std::runtime_error(path.string() + " ends inside its header");
    std::string header(size, ' ');
    in.read(header.data(), size);
    return header;
  }

  /// The file that has a tensor, and the tensor's object in its header.
  std::pair<const File *, std::string> find(const std::string &name) const {
    for (const File &file : files) {
      size_t at = file.header.find('{', file.header.find('"' + name + '"'));
      if (at != std::string::npos)
        return {&file,
                file.header.substr(at, file.header.find('}', at) - at + 1)};
    }
    return {};
  }

  /// What stands in a field's quotes or brackets, with no spaces.
  static std::string field(std::string entry, const std::string &key) {
    std::erase(entry, ' ');
    std::smatch found;
    std::regex pattern('"' + key + R"(":["\[]([^"\]]*))");
    return std::regex_search(entry, found, pattern) ? found.str(1) : "";
  }

  std::string config;
  std::vector<File> files;
};
