// Open a model of an NPU Workbench output on the best device of this PC. Copy this file into your app.
//
//   npu::RequireRuntime();
//   Ort::Env env;
//   npu::Loaded loaded = npu::Load(env, "path/to/the/folder");
//   std::cerr << loaded.Summary();  // what it took, and why
//   loaded.session.Run(...);
//
// It needs only C++17 and ONNX Runtime, 1.24 or later. It uses Windows ML where WinMLEpCatalog.h can be included.
// Text is UTF-8.
#pragma once

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif
#if __has_include(<WinMLEpCatalog.h>)
#include <WinMLEpCatalog.h>
#define NPU_WINDOWS_ML
#endif
#endif

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace npu {

namespace fs = std::filesystem;

struct Options {
  bool emulator = false;                      // allows a vendor's emulator, which is far slower than the CPU
  bool download = false;                      // allows Windows ML to download a provider
  fs::path cache;                             // the folder for what is compiled here
  std::map<std::string, fs::path> libraries;  // a plugin's file by its provider's name, to try before any other
  bool check_files = true;  // compares checksums, since a damaged binary can load and give wrong numbers
  std::function<void(Ort::SessionOptions&)> configure;  // is called with each session's options
};

struct Loaded {
  Ort::Session session{nullptr};
  std::string variant, provider;
  std::string device;              // NPU, GPU, emulator or CPU
  std::string how;                 // ahead, cached, compiled or direct
  std::string file;                // the variant's model, relative to the folder
  std::vector<std::string> notes;  // what was passed over or rebuilt, and why

  std::string Summary() const {
    const std::map<std::string, std::string> words = {{"ahead", "built ahead of time"},
                                                      {"cached", "from the cache"},
                                                      {"compiled", "compiled on this device just now"},
                                                      {"direct", "opened without a cache"}};
    std::string text = "Took the variant " + variant + " on the " + device + ", " + words.at(how) + ".";
    for (const auto& note : notes) text += "\n  " + note;
    return text;
  }
};

// The model cannot be opened on this PC. The message gives each reason.
struct LoadError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {

using Strings = std::map<std::string, std::string>;
using Notes = std::vector<std::string>;

inline const std::string kCpu = "CPUExecutionProvider";

// Text and files

inline std::string Utf8(const fs::path& path) {
  const auto text = path.u8string();
  return std::string(text.begin(), text.end());
}

inline fs::path PathOf(const std::string& utf8) {
#ifdef __cpp_char8_t
  return std::u8string(utf8.begin(), utf8.end());
#else
  return fs::u8path(utf8);
#endif
}

inline bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

inline fs::path Variable(const std::string& name) {
#ifdef _WIN32
  std::wstring value(32768, L'\0');
  return value.substr(0, GetEnvironmentVariableW(PathOf(name).c_str(), value.data(), 32768));
#else
  const char* value = std::getenv(name.c_str());
  return value ? value : "";
#endif
}

inline bool SameName(const std::string& a, const std::string& b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), same);
}

inline std::string Hex(uint32_t value) {
  char text[9];
  std::snprintf(text, sizeof text, "%08x", static_cast<unsigned>(value));
  return text;
}

// zlib's CRC-32, eight bytes a step.
inline uint32_t Crc(const char* data, size_t size, uint32_t crc = 0) {
  static const auto tables = [] {
    std::vector<uint32_t> made(8 * 256);
    for (uint32_t at = 0; at < made.size(); ++at) {
      made[at] = at < 256 ? at : made[at - 256];
      for (int bit = 0; bit < 8; ++bit) made[at] = (made[at] >> 1) ^ (made[at] & 1 ? 0xEDB88320u : 0);
    }
    return made;
  }();
  const uint32_t* t = tables.data();
  const auto* b = reinterpret_cast<const unsigned char*>(data);
  for (crc = ~crc; size >= 8; size -= 8, b += 8) {
    crc = t[1792 + ((crc ^ b[0]) & 255)] ^ t[1536 + (((crc >> 8) ^ b[1]) & 255)] ^
          t[1280 + (((crc >> 16) ^ b[2]) & 255)] ^ t[1024 + ((crc >> 24) ^ b[3])] ^ t[768 + b[4]] ^ t[512 + b[5]] ^
          t[256 + b[6]] ^ t[b[7]];
  }
  for (; size; --size, ++b) crc = t[(crc ^ *b) & 255] ^ (crc >> 8);
  return ~crc;
}

// The size and the CRC-32. Empty if the file cannot be read.
inline std::string Checksum(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> chunk(1 << 20);
  uint64_t size = 0;
  uint32_t crc = 0;
  while (file.read(chunk.data(), chunk.size()) || file.gcount()) {
    size += file.gcount();
    crc = Crc(chunk.data(), static_cast<size_t>(file.gcount()), crc);
  }
  return file.eof() ? std::to_string(size) + ":" + Hex(crc) : "";
}

// A JSON value. A number or a boolean is kept as its text, and a member that is missing is empty.
struct Json {
  std::string key, text;
  std::vector<Json> members;

  const Json& operator[](const std::string& name) const {
    static const Json missing;
    for (const auto& member : members) {
      if (member.key == name) return member;
    }
    return missing;
  }

  Strings Texts() const {
    Strings texts;
    for (const auto& member : members) texts[member.key] = member.text;
    return texts;
  }

  // Empty if the file cannot be read as JSON.
  static Json Read(const fs::path& path) {
    try {
      std::ifstream file(path, std::ios::binary);
      const std::string source(std::istreambuf_iterator<char>(file), {});
      size_t at = source.rfind("\xEF\xBB\xBF", 0) == 0 ? 3 : 0;
      return Parse(source, at, 0);
    } catch (const std::exception&) {
      return {};
    }
  }

  static std::string Quote(const std::string& text) {
    std::string quoted = "\"";
    for (unsigned char letter : text) {
      const bool is_plain = letter >= 32 && letter != '"' && letter != '\\';
      quoted += is_plain ? std::string(1, static_cast<char>(letter)) : "\\u" + Hex(letter).substr(4);
    }
    return quoted + "\"";
  }

 private:
  static Json Parse(const std::string& source, size_t& at, int depth) {
    const auto next = [&] { return source.at(at = source.find_first_not_of(" \t\r\n,:", at)); };
    Json value;
    const char first = next();
    if (first == '"') {
      value.text = ParseString(source, at);
    } else if ((first == '{' || first == '[') && depth < 64) {
      for (++at; next() != (first == '{' ? '}' : ']');) {
        const std::string name = first == '{' ? ParseString(source, at) : "";
        value.members.push_back(Parse(source, at, depth + 1));
        value.members.back().key = name;
      }
      ++at;
    } else {
      value.text = source.substr(at, source.find_first_of(" \t\r\n,[]{}", at) - at);
      if (value.text.empty()) throw LoadError("This is not JSON.");
      at += value.text.size();
    }
    return value;
  }

  static std::string ParseString(const std::string& source, size_t& at) {
    std::string text;
    for (++at; source.at(at) != '"';) {
      std::u16string units;
      for (; source.compare(at, 2, "\\u") == 0; at += 6) {
        units += static_cast<char16_t>(std::stoi(source.substr(at + 2, 4), nullptr, 16));
      }
      if (!units.empty()) {
        text += Utf8(units);
      } else if (source[at] == '\\') {
        text += std::string("\"\\/\b\f\n\r\t").at(std::string("\"\\/bfnrt").find(source.at(at + 1)));
        at += 2;
      } else {
        text += source[at++];
      }
    }
    ++at;
    return text;
  }
};

// Providers

struct Provider {
  std::string name;
  Json plugin;
  std::vector<Ort::ConstEpDevice> devices;  // none if it is built into the runtime
  std::string problem;                      // why it cannot be used
};

inline std::vector<Ort::ConstEpDevice> Devices(Ort::Env& env, const std::string& name) {
  std::vector<Ort::ConstEpDevice> devices;
  for (const auto& device : env.GetEpDevices()) {
    if (SameName(name, device.EpName())) devices.push_back(device);
  }
  return devices;
}

// PROVIDER_LIBRARY is one provider's file. A plugin takes any name that it is registered under.
inline fs::path FromEnvironment(const std::string& name, const Json& plugins) {
  const fs::path path = Variable("PROVIDER_LIBRARY");
  for (const auto& plugin : plugins.members) {
    const std::string& library = plugin["library"].text;
    if (!library.empty() && Utf8(path.filename()).find(library) != std::string::npos) {
      return plugin.key == name ? path : fs::path();
    }
  }
  return plugins.members.size() == 1 || plugins[name]["library"].text.empty() ? path : fs::path();
}

inline fs::path FromWindowsMl([[maybe_unused]] const std::string& name, [[maybe_unused]] bool download) {
#ifdef NPU_WINDOWS_ML
  struct Search {
    const std::string& name;
    bool download;
    std::string path;

    static BOOL CALLBACK Visit(WinMLEpHandle provider, const WinMLEpInfo* info, void* context) {
      auto& search = *static_cast<Search*>(context);
      if (!info || !info->name || !SameName(search.name, info->name)) return TRUE;
      if (info->readyState == WinMLEpReadyState_NotPresent && !search.download) return TRUE;
      size_t size = 0;
      // Each process must make it ready, to be allowed into the provider's package.
      if (FAILED(WinMLEpEnsureReady(provider)) || FAILED(WinMLEpGetLibraryPathSize(provider, &size))) return TRUE;
      std::string path(size, '\0');
      if (SUCCEEDED(WinMLEpGetLibraryPath(provider, size, path.data(), nullptr))) search.path = path.c_str();
      return search.path.empty();
    }
  } search{name, download, ""};
  WinMLEpCatalogHandle catalog = nullptr;
  if (FAILED(WinMLEpCatalogCreate(&catalog))) return {};
  WinMLEpCatalogEnumProviders(catalog, Search::Visit, &search);
  WinMLEpCatalogRelease(catalog);
  return PathOf(search.path);
#else
  return {};
#endif
}

inline fs::path ProgramFolder() {
#ifdef _WIN32
  std::wstring path(32768, L'\0');
  return fs::path(path.substr(0, GetModuleFileNameW(nullptr, path.data(), 32768))).parent_path();
#else
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored).parent_path();
#endif
}

// Where the file is not beside the program, its bare name makes the runtime look beside its own library.
inline fs::path FromApp(const std::string& library) {
  if (library.empty()) return {};
#ifdef _WIN32
  const fs::path file = PathOf(library + ".dll");
#else
  const fs::path file = PathOf("lib" + library + ".so");
#endif
  return Exists(ProgramFolder() / file) ? ProgramFolder() / file : file;
}

inline Provider FindProvider(Ort::Env& env, const std::string& name, const Json& plugins, const Options& options) {
  if (name == kCpu) return {name, {}, {}, ""};
  const auto available = Ort::GetAvailableProviders();
  const bool is_built_in = std::count(available.begin(), available.end(), name) > 0;
  const auto whole = [](const fs::path& path) { return path.empty() ? path : fs::absolute(path); };
  const std::function<fs::path()> places[] = {
      [&] { return options.libraries.count(name) ? whole(options.libraries.at(name)) : fs::path(); },
      [&] { return is_built_in ? fs::path() : whole(FromEnvironment(name, plugins)); },
      [&] { return FromWindowsMl(name, options.download); },
      [&] { return is_built_in ? fs::path() : FromApp(plugins[name]["library"].text); },
  };
  std::string problems;
  for (const auto& place : places) {
    if (!Devices(env, name).empty()) break;  // the app may have registered it already
    try {
      const fs::path path = place();
      if (path.empty()) continue;
      env.RegisterExecutionProviderLibrary(name.c_str(), path.native());
      if (Devices(env, name).empty()) {
        env.UnregisterExecutionProviderLibrary(name.c_str());
        throw LoadError("It finds no device.");
      }
    } catch (const std::exception& error) {
      problems += (problems.empty() ? "" : " ") + ("A plugin for " + name + " was passed over: ") + error.what();
    }
  }
  Provider provider{name, plugins[name], Devices(env, name), ""};
  if (provider.devices.empty() && !is_built_in) {
    provider.problem = problems.empty() ? name + " is not installed." : problems;
  }
  return provider;
}

inline std::string Value(const Ort::ConstKeyValuePairs& table, const char* key) {
  const char* value = table.GetValue(key);
  return value ? value : "";
}

// OpenVINO numbers its GPUs, and lists its AUTO mode and its compilers as further devices.
inline Ort::ConstEpDevice FindDevice(const Provider& provider, const std::string& wanted) {
  const char* const types[] = {"CPU", "GPU", "NPU"};
  for (const auto& device : provider.devices) {
    std::string name = Value(device.EpMetadata(), "ov_device");
    if (name.empty()) name = types[device.Device().Type() % 3];
    const bool is_real = Value(device.EpMetadata(), "ov_meta_device").empty() &&
                         Value(device.Device().Metadata(), "is_virtual") != "1";
    if (is_real && (wanted == name || wanted == name.substr(0, name.find('.')))) return device;
  }
  return Ort::ConstEpDevice(nullptr);
}

// The runtime does not tell them.
inline std::string DriverVersions([[maybe_unused]] const std::string& kind) {
  std::string versions;
#ifdef _WIN32
  const Strings classes = {{"NPU", "{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}"},
                           {"GPU", "{4d36e968-e325-11ce-bfc1-08002be10318}"}};
  for (int number = 0; number < 16 && classes.count(kind); ++number) {
    const std::string key = "SYSTEM\\CurrentControlSet\\Control\\Class\\" + classes.at(kind) + "\\" +
                            std::to_string(10000 + number).substr(1);
    char version[128];
    DWORD size = sizeof version;
    if (!RegGetValueA(HKEY_LOCAL_MACHINE, key.c_str(), "DriverVersion", RRF_RT_REG_SZ, nullptr, version, &size)) {
      versions += std::string(version) + " ";
    }
  }
#endif
  return versions;
}

// Variants

struct Variant {
  Ort::Env& env;
  const Options& given;
  const Provider& provider;
  const Json &entry, &runtime, &about;
  fs::path file, path;
  Strings options;
  std::string kind;
  Ort::ConstEpDevice device{nullptr};

  Variant(Ort::Env& environment, const Options& asked, const Provider& found, const fs::path& folder, const Json& json)
      : env(environment), given(asked), provider(found), entry(json), runtime(json["executor_info"]["ort"]),
        about(json["additional_metadata"]), options(runtime["provider_options"].Texts()) {
    const std::string& directory = entry["variant_directory"].text;
    file = (PathOf(directory.empty() ? entry.key : directory) / PathOf(runtime["model_file"].text)).lexically_normal();
    path = folder / file;
    if (!provider.problem.empty()) throw LoadError(provider.problem);

    const std::string& wanted = about["device"].text;
    kind = wanted.substr(0, 3);
    if (kind != "GPU" && kind != "CPU") kind = "NPU";
    device = FindDevice(provider, wanted);
    const bool has_emulator = about["emulator"].text != "never" || !about["emulator_refusal"].text.empty();
    if (!provider.devices.empty() && !device) {
      // A provider with an emulator lists the CPU in place of its own device.
      device = FindDevice(provider, "CPU");
      if (!device || !has_emulator) throw LoadError(provider.name + " finds no " + wanted + ".");
      kind = "emulator";
    } else if (provider.devices.empty()) {
#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
      if (has_emulator) kind = "emulator";
#endif
      if (!provider.plugin["device_option"].text.empty()) options[provider.plugin["device_option"].text] = wanted;
    }
    if (kind == "emulator") {
      for (const auto& option : about["emulator_options"].members) options[option.key] = option.text;
    }
  }

  // The least is the best.
  std::array<int, 3> Rank(int index) const {
    const bool is_emulated = kind == "emulator";
    if (is_emulated && !given.emulator) {
      throw LoadError(provider.name + " finds no " + about["device"].text + ", and its emulator is not allowed.");
    }
    if (is_emulated && about["emulator"].text == "never") throw LoadError(about["emulator_refusal"].text);
    if (!is_emulated && about["emulator"].text == "only") throw LoadError("It is only for the emulator.");
    const int place = std::map<std::string, int>{{"NPU", 0}, {"GPU", 1}, {"emulator", 2}, {"CPU", 3}}.at(kind);
    if (about["compiled"].text != "ahead") return {place, 3, index};
    auto fit = OrtCompiledModelCompatibility_EP_NOT_APPLICABLE;
    const std::string& compatibility = entry["compatibility_string"].text;
    try {
      if (device && !compatibility.empty() && !is_emulated) {
        fit = Ort::GetModelCompatibilityForEpDevices({device}, compatibility.c_str());
      }
    } catch (const Ort::Exception&) {  // a provider may throw where it cannot tell
    }
    if (fit == OrtCompiledModelCompatibility_EP_UNSUPPORTED) {
      throw LoadError(provider.name + " says that it does not suit this device. " + Needs());
    }
    int order = 2;
    if (fit == OrtCompiledModelCompatibility_EP_SUPPORTED_OPTIMAL) order = 0;
    if (fit == OrtCompiledModelCompatibility_EP_SUPPORTED_PREFER_RECOMPILATION) order = 1;
    // Chips are listed oldest first. An older one refuses a newer one's build, but not the reverse.
    return {place, order, is_emulated ? index : -index};
  }

  std::string Needs() const {
    std::string text;
    for (const auto& part : about["needs"].members) {
      text += (text.empty() ? "It needs at least: " : ", ") + part.key + " " + part.text;
    }
    return text.empty() ? text : text + ".";
  }

  void RequireIntact(const fs::path& folder, const Json& files, bool always = false) const {
    for (const auto& each : files.members) {
      if ((always || given.check_files) && Checksum(folder / PathOf(each.key)) != each.text) {
        throw LoadError(Utf8(folder.filename()) + "/" + each.key + " is missing or damaged.");
      }
    }
  }

  Ort::SessionOptions SessionOptions() const {
    Ort::SessionOptions made;
    for (const auto& each : runtime["session_options"].members) {
      made.AddConfigEntry(each.key.c_str(), each.text.c_str());
    }
    if (given.configure) given.configure(made);
    const std::unordered_map<std::string, std::string> settings(options.begin(), options.end());
    if (device) {
      made.AppendExecutionProvider_V2(env, {device}, settings);
    } else if (provider.name != kCpu) {
      made.AppendExecutionProvider(provider.name, settings);
    }
    return made;
  }

  static bool IsAscii(const fs::path& file) {
    const std::string text = Utf8(file);
    return std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 128; });
  }

  Ort::Session Open(const fs::path& model, bool is_cached = false) const {
    Ort::SessionOptions made = SessionOptions();
    // The optimiser would uncover the nodes that must stay on the CPU, and a built-in provider then takes them.
    if (is_cached && !device) made.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
#ifdef _WIN32
    // A provider crashes on a binary whose folder the code page cannot spell, so it is named from within.
    if (!IsAscii(model.parent_path()) && about["compiled"].text == "ahead") {
      struct Back {
        fs::path folder = fs::current_path();
        ~Back() { SetCurrentDirectoryW(folder.c_str()); }
      } back;
      fs::current_path(model.parent_path());
      return Ort::Session(env, model.filename().c_str(), made);
    }
#endif
    return Ort::Session(env, model.c_str(), made);
  }

  void Compile(const fs::path& output) const {
    const std::map<std::string, GraphOptimizationLevel> levels = {{"none", ORT_DISABLE_ALL},
                                                                  {"basic", ORT_ENABLE_BASIC},
                                                                  {"extended", ORT_ENABLE_EXTENDED},
                                                                  {"all", ORT_ENABLE_ALL}};
    const Ort::SessionOptions made = SessionOptions();
    Ort::ModelCompilationOptions compiler(env, made);
    compiler.SetInputModelPath(path.c_str());
    compiler.SetOutputModelPath(output.c_str());
    // A provider may garble its binary's path, unless that is ASCII.
    compiler.SetEpContextEmbedMode(!IsAscii(output));
    // The runtime cannot write a larger tensor into a subgraph.
    compiler.SetOutputModelExternalInitializersFile(ORT_TSTR("weights.data"), 128);
    compiler.SetFlags(OrtCompileApiFlags_ERROR_IF_NO_NODES_COMPILED);
    compiler.SetGraphOptimizationLevel(levels.at(about["optimize"].text));
    const Ort::Status status = Ort::CompileModel(env, compiler);
    if (!status.IsOK()) throw LoadError(status.GetErrorMessage());
  }

  // A plugin may report one version in every release, so its file's checksum counts too.
  std::string CacheKey() const {
    std::string text = about["optimize"].text + "\n" + Ort::GetVersionString() + "\n" + provider.name + "\n" + kind +
                       "\n" + DriverVersions(kind) + "\n";
    if (device) {
      const auto hardware = device.Device();
      text += Value(device.EpMetadata(), "version") + "\n" + Checksum(Value(device.EpMetadata(), "library_path")) +
              "\n" + std::to_string(hardware.VendorId()) + "\n" + std::to_string(hardware.DeviceId()) + "\n" +
              Value(hardware.Metadata(), "Description") + "\n";
    }
    for (const Strings& table : {options, runtime["session_options"].Texts()}) {
      for (const auto& [key, value] : table) text += key + "=" + value + "\n";
    }
    return "npu-" + about["sha256"].text.substr(0, 32) + "-" + Hex(Crc(text.data(), text.size()));
  }
};

// The cache. An entry is a folder that appears and goes by one rename, so no process sees a part of one.
// Its entry.json holds its files' checksums, or else why the compile failed.

inline fs::path UsualCache() {
#ifdef _WIN32
  const fs::path root = Variable("LOCALAPPDATA"), home = Variable("USERPROFILE");
#else
  const fs::path root = Variable("XDG_CACHE_HOME"), home = Variable("HOME");
#endif
  return (root.empty() ? home / ".cache" : root) / "npu-loader";
}

inline fs::path Temporary(const fs::path& entry) {
  std::random_device random;
  return entry.parent_path() / ("npu-" + Hex(random()) + Hex(random()) + ".tmp");
}

inline bool IsRecent(const fs::path& path) {
  std::error_code error;
  const auto written = fs::last_write_time(path, error);
  return !error && fs::file_time_type::clock::now() - written < std::chrono::hours(24);
}

inline void Discard(const fs::path& entry) {
  std::error_code ignored;  // Windows keeps one that another process has open
  const fs::path gone = Temporary(entry);
  fs::rename(entry, gone, ignored);
  fs::remove_all(gone, ignored);
}

// `fill` writes the files into a folder. `more` are further members of entry.json.
inline void AddEntry(const fs::path& entry, const fs::path& source, const std::string& more,
                     const std::function<void(const fs::path&)>& fill) {
  std::error_code ignored;
  const fs::path staging = Temporary(entry);
  fs::create_directories(staging);
  try {
    fill(staging);
    std::string files;
    for (const auto& each : fs::directory_iterator(staging)) {
      if (!files.empty()) files += ", ";
      files += Json::Quote(Utf8(each.path().filename())) + ": " + Json::Quote(Checksum(each.path()));
    }
    std::ofstream(staging / "entry.json", std::ios::binary)
        << "{\"source\": " << Json::Quote(Utf8(source)) << ", \"files\": {" << files << "}" << more << "}";
  } catch (...) {
    fs::remove_all(staging, ignored);
    throw;
  }
  if (!Exists(entry)) fs::rename(staging, entry, ignored);  // another process may be first
  fs::remove_all(staging, ignored);
  for (const auto& each : fs::directory_iterator(entry.parent_path())) {
    const fs::path& other = each.path();
    if (other == entry || Utf8(other.filename()).rfind("npu-", 0) != 0) continue;
    if (other.extension() == ".tmp") {
      if (!IsRecent(other)) fs::remove_all(other, ignored);  // its process was ended
    } else {
      const fs::path its_source = PathOf(Json::Read(other / "entry.json")["source"].text);
      if (!its_source.empty() && (its_source == source || !Exists(its_source))) Discard(other);
    }
  }
}

inline void Remember(const fs::path& entry, const fs::path& source, const std::string& key, const std::string& why) {
  Discard(entry);
  try {
    AddEntry(entry, source, ", " + Json::Quote(key) + ": " + Json::Quote(why), [](const fs::path&) {});
  } catch (const std::exception&) {  // the cache cannot be written
  }
}

inline Ort::Session OpenEntry(const Variant& variant, const fs::path& entry) {
  const Json record = Json::Read(entry / "entry.json");
  if (record["files"].members.empty()) throw LoadError("It holds no build.");
  variant.RequireIntact(entry, record["files"]);
  return variant.Open(entry / "model.onnx", true);
}

inline std::pair<Ort::Session, std::string> OpenThroughCache(const Variant& variant, Notes& notes) {
  const fs::path entry =
      fs::absolute(variant.given.cache.empty() ? UsualCache() : variant.given.cache) / variant.CacheKey();
  // A failed compile is tried again after a day.
  const Json record = IsRecent(entry) ? Json::Read(entry / "entry.json") : Json();
  std::string failure = record["failure"].text;
  if (failure.empty() && Exists(entry)) {
    try {
      return {OpenEntry(variant, entry), "cached"};
    } catch (const std::exception& error) {
      notes.push_back(variant.entry.key + ": Its entry in the cache is made again. " + error.what());
      Discard(entry);
    }
  }
  variant.RequireIntact(variant.path.parent_path(), variant.about["files"], true);  // or the cache keeps the damage
  if (failure.empty()) {
    try {
      AddEntry(entry, variant.path, "", [&](const fs::path& staging) { variant.Compile(staging / "model.onnx"); });
      return {OpenEntry(variant, entry), "compiled"};
    } catch (const std::exception& error) {
      failure = std::string("It could not be compiled into the cache: ") + error.what();
      Remember(entry, variant.path, "failure", failure);
    }
  }
  if (failure.find("Unable to compile any nodes") != std::string::npos) {
    throw LoadError(variant.provider.name + " takes none of its nodes.");
  }
  Ort::Session session = variant.Open(variant.path);
  notes.push_back(variant.entry.key + ": " + failure);
  return {std::move(session), "direct"};
}

inline std::pair<Ort::Session, std::string> OpenVariant(const Variant& variant, Notes& notes) {
  const bool is_build = variant.about["compiled"].text == "ahead";
  if (!is_build && variant.provider.name != kCpu) return OpenThroughCache(variant, notes);
  variant.RequireIntact(variant.path.parent_path(), variant.about["files"]);
  try {
    return {variant.Open(variant.path), is_build ? "ahead" : "direct"};
  } catch (const Ort::Exception& error) {
    throw LoadError("It does not load. " + variant.Needs() + " " + error.what());
  }
}

}  // namespace detail

// Call it before any other use of the runtime, which would crash under one that is older than the headers.
inline void RequireRuntime() {
  if (OrtGetApiBase()->GetApi(ORT_API_VERSION)) return;
  throw LoadError(std::string("ONNX Runtime ") + OrtGetApiBase()->GetVersionString() +
                  " is too old. Copy onnxruntime.dll beside the program, or Windows loads the one in System32.");
}

// The nearest folder that holds a manifest.json, above the program or above the working folder.
inline fs::path FindFolder() {
  for (fs::path folder : {detail::ProgramFolder(), fs::current_path()}) {
    for (; !folder.empty(); folder = folder.parent_path()) {
      const fs::path file = folder / "manifest.json";
      const detail::Json manifest = detail::Json::Read(file);
      if (!manifest["components"].members.empty()) return folder;
      if (manifest.members.empty() && detail::Exists(file)) throw LoadError("Cannot read " + detail::Utf8(file));
      if (folder == folder.parent_path()) break;
    }
  }
  throw LoadError("No folder above the program holds the model's manifest.json.");
}

// `component` says which model, if manifest.json lists several. The first call on a PC may compile, which can take
// minutes. `env` must outlive the session.
inline Loaded Load(Ort::Env& env, const fs::path& folder, std::string component = "", const Options& options = {}) {
  using namespace detail;
  const Json manifest = Json::Read(folder / "manifest.json");
  const Json &components = manifest["components"], &metadata = manifest["additional_metadata"];
  if (components.members.empty()) throw LoadError("Cannot read " + Utf8(folder / "manifest.json"));
  if (metadata["format"].text != "1") {
    throw LoadError("This manifest.json needs another loader. Use the one that came with it.");
  }
  if (component.empty() && components.members.size() == 1) component = components.members[0].key;
  if (components[component].members.empty()) {
    std::string names;
    for (const auto& each : components.members) names += (names.empty() ? "" : ", ") + each.key;
    throw LoadError("Name one of these components: " + names + ".");
  }

  Notes notes;
  std::map<std::string, Provider> providers;
  std::map<std::array<int, 3>, Variant> ranked;
  int index = 0;
  for (const auto& entry : components[component]["variants"].members) {
    const std::string& name = entry["ep"].text;
    if (!providers.count(name)) providers.emplace(name, FindProvider(env, name, metadata["plugins"], options));
    try {
      const Variant variant(env, options, providers.at(name), fs::absolute(folder).lexically_normal(), entry);
      ranked.emplace(variant.Rank(index++), variant);
    } catch (const LoadError& error) {
      notes.push_back(entry.key + ": " + error.what());
    }
  }
  for (const auto& [rank, variant] : ranked) {
    try {
      auto [session, how] = OpenVariant(variant, notes);
      const auto file = variant.file.generic_u8string();
      return {std::move(session), variant.entry.key, variant.provider.name, variant.kind, how,
              std::string(file.begin(), file.end()), notes};
    } catch (const std::exception& error) {
      notes.push_back(variant.entry.key + ": " + error.what());
    }
  }
  std::string message = "No variant of the model loads on this PC.";
  for (const auto& note : notes) message += "\n  " + note;
  throw LoadError(message);
}

}  // namespace npu
