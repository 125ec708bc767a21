// Open a model of an NPU Workbench output on the best device of this PC. Copy this file into your app.
//
//   using var loaded = NpuLoader.Load("path/to/the/folder");
//   Console.WriteLine(loaded);  // what it took, and why
//   loaded.Session.Run(...);
//
// It needs only .NET 8 and ONNX Runtime, 1.24 or later. Define WINDOWS_ML in an app that has Windows ML.

#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json.Nodes;
using Microsoft.ML.OnnxRuntime;
#if WINDOWS_ML
using Microsoft.Windows.AI.MachineLearning;
#endif

public static class NpuLoader
{
    public sealed record Options
    {
        /// <summary>Allows a vendor's emulator, which is far slower than the CPU.</summary>
        public bool Emulator { get; init; }
        /// <summary>Allows Windows ML to download a provider.</summary>
        public bool Download { get; init; }
        /// <summary>The folder for what is compiled here.</summary>
        public string? Cache { get; init; }
        /// <summary>A plugin's file by its provider's name, to try before any other.</summary>
        public Dictionary<string, string> Libraries { get; init; } = [];
        /// <summary>Compares checksums, since a damaged binary can load and give wrong numbers.</summary>
        public bool CheckFiles { get; init; } = true;
        /// <summary>Is called with each session's options.</summary>
        public Action<SessionOptions>? Configure { get; init; }
    }

    /// <summary>
    /// Device is NPU, GPU, emulator or CPU. How is ahead, cached, compiled or direct. File is the variant's model,
    /// relative to the folder. Notes say what was passed over or rebuilt, and why.
    /// </summary>
    public sealed record Loaded(
        InferenceSession Session, string Variant, string Provider, string Device, string How, string File,
        IReadOnlyList<string> Notes) : IDisposable
    {
        public void Dispose() => Session.Dispose();

        public override string ToString()
        {
            var how = How switch
            {
                "ahead" => "built ahead of time",
                "cached" => "from the cache",
                "compiled" => "compiled on this device just now",
                _ => "opened without a cache",
            };
            return string.Join("\n  ", Notes.Prepend($"Took the variant {Variant} on the {Device}, {how}."));
        }
    }

    /// <summary>The model cannot be opened on this PC. The message gives each reason.</summary>
    public sealed class LoadException(string message) : Exception(message);

    const string Cpu = "CPUExecutionProvider";

    /// <summary>
    /// The component says which model, if manifest.json lists several. The first call on a PC may compile, which can
    /// take minutes, so keep it off the UI thread.
    /// </summary>
    public static Loaded Load(string folder, string? component = null, Options? options = null)
    {
        options ??= new();
        folder = Path.GetFullPath(folder);
        var manifest = ReadJson(Path.Combine(folder, "manifest.json"));
        if (manifest["components"] is not JsonObject components)
            throw new LoadException($"Cannot read {Path.Combine(folder, "manifest.json")}");
        if (Text(manifest["additional_metadata"]?["format"]) != "1")
            throw new LoadException("This manifest.json needs another loader. Use the one that came with it.");
        component ??= components.Count == 1 ? components.First().Key : "";
        if (components[component]?["variants"] is not JsonObject entries)
            throw new LoadException($"Name one of these components: {string.Join(", ", components.Select(c => c.Key))}.");

        var plugins = manifest["additional_metadata"]!["plugins"]!.AsObject();
        var providers = entries.Select(each => Text(each.Value!["ep"])).Distinct()
            .ToDictionary(name => name, name => FindProvider(name, plugins, options));
        List<string> notes = [];
        SortedList<(int, int, int), Variant> ranked = [];
        foreach (var (name, entry) in entries)
        {
            try
            {
                var variant = new Variant(folder, name, entry!, providers[Text(entry!["ep"])], options);
                ranked.Add(variant.Rank(ranked.Count), variant);
            }
            catch (LoadException error) { notes.Add($"{name}: {error.Message}"); }
        }
        foreach (var variant in ranked.Values)
        {
            try
            {
                var (session, how) = variant.Open(notes);
                var file = Path.GetRelativePath(folder, variant.Model).Replace('\\', '/');
                return new(session, variant.Name, variant.Provider.Name, variant.Kind, how, file, notes);
            }
            catch (Exception error) { notes.Add($"{variant.Name}: {error.Message}"); }
        }
        throw new LoadException(string.Join("\n  ", notes.Prepend("No variant of the model loads on this PC.")));
    }

    /// <summary>The nearest folder that holds a manifest.json, above the program or the working folder.</summary>
    public static string FindFolder()
    {
        foreach (var start in new[] { AppContext.BaseDirectory, Environment.CurrentDirectory })
            for (var folder = new DirectoryInfo(start); folder != null; folder = folder.Parent)
            {
                var file = Path.Combine(folder.FullName, "manifest.json");
                var manifest = ReadJson(file);
                if (manifest.ContainsKey("components"))
                    return folder.FullName;
                if (manifest.Count == 0 && File.Exists(file))
                    throw new LoadException($"Cannot read {file}");
            }
        throw new LoadException("No folder above the program holds the model's manifest.json.");
    }

    // Providers

    // It has no devices if it is built into the runtime. Problem says why it cannot be used.
    sealed record Provider(string Name, JsonNode? Plugin, OrtEpDevice[] Devices, string Problem = "");

    static Provider FindProvider(string name, JsonObject plugins, Options options)
    {
        if (name == Cpu)
            return new(name, null, []);
        var isBuiltIn = OrtEnv.Instance().GetAvailableProviders().Contains(name);
        Action[] places =
        [
            () => Register(name, options.Libraries.GetValueOrDefault(name)),
            () => Register(name, isBuiltIn ? null : FromEnvironment(name, plugins)),
#if WINDOWS_ML
            () => RegisterFromWindowsMl(name, options.Download),
#endif
            () => Register(name, isBuiltIn ? null : FromApp(Text(plugins[name]?["library"]))),
        ];
        List<string> problems = [];
        foreach (var place in places.TakeWhile(_ => Devices(name).Length == 0))  // the app may have registered it
        {
            try { place(); }
            catch (Exception error) { problems.Add($"A plugin for {name} was passed over: {error.Message}"); }
        }
        if (Devices(name).Length > 0 || isBuiltIn)
            return new(name, plugins[name], Devices(name));
        return new(name, null, [], string.Join(" ", problems.DefaultIfEmpty($"{name} is not installed.")));
    }

    // PROVIDER_LIBRARY is one provider's file. A plugin takes any name that it is registered under.
    static string? FromEnvironment(string name, JsonObject plugins)
    {
        var path = Environment.GetEnvironmentVariable("PROVIDER_LIBRARY") ?? "";
        foreach (var (provider, plugin) in plugins)
            if (Text(plugin?["library"]) is { Length: > 0 } library && Path.GetFileName(path).Contains(library))
                return provider == name ? path : null;
        return plugins.Count == 1 || Text(plugins[name]?["library"]) == "" ? path : null;
    }

#if WINDOWS_ML
    static void RegisterFromWindowsMl(string name, bool download)
    {
        foreach (var provider in ExecutionProviderCatalog.GetDefault().FindAllProviders())
        {
            if (!name.Equals(provider.Name, StringComparison.OrdinalIgnoreCase))
                continue;
            if (provider.ReadyState == ExecutionProviderReadyState.NotPresent && !download)
                continue;
            // Each process must make it ready, to be allowed into the provider's package.
            var result = provider.EnsureReadyAsync().AsTask().GetAwaiter().GetResult();
            if (result.Status != ExecutionProviderReadyResultState.Success || !provider.TryRegister())
                throw new LoadException("Windows ML could not make it ready.");
            return;
        }
    }
#endif

    static string? FromApp(string library)
    {
        var file = OperatingSystem.IsWindows() ? $"{library}.dll" : $"lib{library}.so";
        var runtime = $"{(OperatingSystem.IsWindows() ? "win" : "linux")}-{RuntimeInformation.ProcessArchitecture}";
        string[] folders = ["", Path.Combine("runtimes", runtime.ToLowerInvariant(), "native")];
        return folders.Select(folder => Path.Combine(AppContext.BaseDirectory, folder, file)).FirstOrDefault(File.Exists);
    }

    static void Register(string name, string? path)
    {
        if (string.IsNullOrEmpty(path))
            return;
        OrtEnv.Instance().RegisterExecutionProviderLibrary(name, Path.GetFullPath(path));
        if (Devices(name).Length > 0)
            return;
        OrtEnv.Instance().UnregisterExecutionProviderLibrary(name);
        throw new LoadException("It finds no device.");
    }

    static OrtEpDevice[] Devices(string name) =>
        [.. OrtEnv.Instance().GetEpDevices().Where(each => name.Equals(each.EpName, StringComparison.OrdinalIgnoreCase))];

    static string Value(OrtKeyValuePairs table, string key) => table.Entries.GetValueOrDefault(key) ?? "";

    // OpenVINO numbers its GPUs, and lists its AUTO mode and its compilers as further devices.
    static bool IsDevice(OrtEpDevice device, string wanted)
    {
        var name = device.EpMetadata.Entries.GetValueOrDefault("ov_device") ?? device.HardwareDevice.Type.ToString();
        return Value(device.EpMetadata, "ov_meta_device") == "" && Value(device.HardwareDevice.Metadata, "is_virtual") != "1"
            && (wanted == name || wanted == name.Split('.')[0]);
    }

    // The runtime does not tell them.
    static string DriverVersions(string kind)
    {
        var versions = "";
        if (!OperatingSystem.IsWindows() || kind is not ("NPU" or "GPU"))
            return versions;
        var group = kind == "NPU" ? "{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}" : "{4d36e968-e325-11ce-bfc1-08002be10318}";
        for (var number = 0; number < 16; number++)
        {
            var key = $@"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\Class\{group}\{number:D4}";
            try { versions += Microsoft.Win32.Registry.GetValue(key, "DriverVersion", null) is string found ? $"{found} " : ""; }
            catch (System.Security.SecurityException) { }
        }
        return versions;
    }

    // Variants

    sealed class Variant
    {
        public readonly string Name, Model, Kind;
        public readonly Provider Provider;
        readonly JsonNode entry, runtime, about;
        readonly Options given;
        readonly Dictionary<string, string> options;
        readonly OrtEpDevice? device;

        public Variant(string folder, string name, JsonNode entry, Provider provider, Options given)
        {
            (Name, Provider, this.entry, this.given) = (name, provider, entry, given);
            (runtime, about) = (entry["executor_info"]!["ort"]!, entry["additional_metadata"]!);
            var directory = entry["variant_directory"]?.ToString() ?? name;
            Model = Path.GetFullPath(Path.Combine(folder, directory, Text(runtime["model_file"])));
            options = Texts(runtime["provider_options"]);
            if (provider.Problem != "")
                throw new LoadException(provider.Problem);

            var wanted = About("device");
            Kind = new[] { "GPU", "CPU" }.FirstOrDefault(wanted.StartsWith) ?? "NPU";
            device = provider.Devices.FirstOrDefault(each => IsDevice(each, wanted));
            var hasEmulator = About("emulator") != "never" || About("emulator_refusal") != "";
            if (provider.Devices.Length > 0 && device is null)
            {
                // A provider with an emulator lists the CPU in place of its own device.
                device = provider.Devices.FirstOrDefault(each => IsDevice(each, "CPU"));
                if (device is null || !hasEmulator)
                    throw new LoadException($"{provider.Name} finds no {wanted}.");
                Kind = "emulator";
            }
            else if (provider.Devices.Length == 0)
            {
                if (hasEmulator && RuntimeInformation.OSArchitecture == Architecture.X64)
                    Kind = "emulator";
                if (Text(provider.Plugin?["device_option"]) is { Length: > 0 } option)
                    options[option] = wanted;
            }
            if (Kind == "emulator")
                foreach (var (key, value) in Texts(about["emulator_options"]))
                    options[key] = value;
        }

        // The least is the best.
        public (int, int, int) Rank(int index)
        {
            var isEmulated = Kind == "emulator";
            if (isEmulated && !given.Emulator)
                throw new LoadException($"{Provider.Name} finds no {About("device")}, and its emulator is not allowed.");
            if (isEmulated && About("emulator") == "never")
                throw new LoadException(About("emulator_refusal"));
            if (!isEmulated && About("emulator") == "only")
                throw new LoadException("It is only for the emulator.");
            var place = Array.IndexOf(["NPU", "GPU", "emulator", "CPU"], Kind);
            if (About("compiled") != "ahead")
                return (place, 3, index);
            var fit = OrtCompiledModelCompatibility.EP_NOT_APPLICABLE;
            try
            {
                if (device != null && !isEmulated && Text(entry["compatibility_string"]) is { Length: > 0 } compatibility)
                    fit = OrtEnv.Instance().GetModelCompatibilityForEpDevices([device], compatibility);
            }
            catch (OnnxRuntimeException) { }  // a provider may throw where it cannot tell
            var order = fit switch
            {
                OrtCompiledModelCompatibility.EP_SUPPORTED_OPTIMAL => 0,
                OrtCompiledModelCompatibility.EP_SUPPORTED_PREFER_RECOMPILATION => 1,
                OrtCompiledModelCompatibility.EP_NOT_APPLICABLE => 2,
                _ => throw new LoadException($"{Provider.Name} says that it does not suit this device. {Needs()}"),
            };
            // Chips are listed oldest first. An older one refuses a newer one's build, but not the reverse.
            return (place, order, isEmulated ? index : -index);
        }

        public (InferenceSession, string) Open(List<string> notes)
        {
            var isBuild = About("compiled") == "ahead";
            if (!isBuild && Provider.Name != Cpu)
                return OpenThroughCache(notes);
            RequireIntact(Path.GetDirectoryName(Model)!, about["files"]);
            try { return (Session(Model), isBuild ? "ahead" : "direct"); }
            catch (OnnxRuntimeException error) { throw new LoadException($"It does not load. {Needs()} {error.Message}"); }
        }

        (InferenceSession, string) OpenThroughCache(List<string> notes)
        {
            var cached = Path.Combine(Path.GetFullPath(given.Cache ?? UsualCache()), CacheKey());
            var record = IsRecent(cached) ? Record(cached) : [];  // a failed compile is tried again after a day
            var failure = Text(record["failure"]);
            if (failure == "" && Directory.Exists(cached))
            {
                try { return (OpenEntry(cached), "cached"); }
                catch (Exception error)
                {
                    notes.Add($"{Name}: Its entry in the cache is made again. {error.Message}");
                    Discard(cached);
                }
            }
            RequireIntact(Path.GetDirectoryName(Model)!, about["files"], always: true);  // or the cache keeps the damage
            if (failure == "")
            {
                try
                {
                    AddEntry(cached, Model, [], staging => Compile(Path.Combine(staging, "model.onnx")));
                    return (OpenEntry(cached), "compiled");
                }
                catch (Exception error)
                {
                    failure = $"It could not be compiled into the cache: {error.Message}";
                    Remember(cached, Model, "failure", failure);
                }
            }
            if (failure.Contains("Unable to compile any nodes"))
                throw new LoadException($"{Provider.Name} takes none of its nodes.");
            var session = Session(Model);
            notes.Add($"{Name}: {failure}");
            return (session, "direct");
        }

        InferenceSession OpenEntry(string cached)
        {
            if (Record(cached)["files"] is not JsonObject { Count: > 0 } files)
                throw new LoadException("It holds no build.");
            RequireIntact(cached, files);
            return Session(Path.Combine(cached, "model.onnx"), isCached: true);
        }

        string About(string key) => Text(about[key]);

        string Needs()
        {
            var versions = string.Join(", ", Texts(about["needs"]).Select(part => $"{part.Key} {part.Value}"));
            return versions == "" ? "" : $"It needs at least: {versions}.";
        }

        void RequireIntact(string folder, JsonNode? files, bool always = false)
        {
            foreach (var (name, expected) in Texts(files))
                if ((always || given.CheckFiles) && Checksum(Path.Combine(folder, name)) != expected)
                    throw new LoadException($"{Path.GetFileName(folder)}/{name} is missing or damaged.");
        }

        void SetUp(SessionOptions made)
        {
            foreach (var (key, value) in Texts(runtime["session_options"]))
                made.AddSessionConfigEntry(key, value);
            given.Configure?.Invoke(made);
            if (device != null)
                made.AppendExecutionProvider(OrtEnv.Instance(), [device], options);
            else if (Provider.Name != Cpu)
                made.AppendExecutionProvider(Provider.Name, options);
        }

        InferenceSession Session(string model, bool isCached = false)
        {
            using var made = new SessionOptions();
            SetUp(made);
            // The optimiser would uncover the nodes that must stay on the CPU, and a built-in provider then takes them.
            if (isCached && device is null)
                made.GraphOptimizationLevel = GraphOptimizationLevel.ORT_DISABLE_ALL;
            var folder = System.IO.Path.GetDirectoryName(model)!;
            if (!OperatingSystem.IsWindows() || Ascii.IsValid(folder) || About("compiled") != "ahead")
                return new InferenceSession(model, made);
            // A provider crashes on a binary whose folder the code page cannot spell, so it is named from within.
            var before = Environment.CurrentDirectory;
            Environment.CurrentDirectory = folder;
            try
            {
                return new InferenceSession(System.IO.Path.GetFileName(model), made);
            }
            finally
            {
                Environment.CurrentDirectory = before;
            }
        }

        void Compile(string output)
        {
            using var made = new SessionOptions();
            SetUp(made);
            using var compiler = new OrtModelCompilationOptions(made);
            compiler.SetInputModelPath(Model);
            compiler.SetOutputModelPath(output);
            compiler.SetEpContextEmbedMode(!Ascii.IsValid(output));  // a provider may garble its binary's path
            // The runtime cannot write a larger tensor into a subgraph.
            compiler.SetOutputModelExternalInitializersFile("weights.data", 128);
            compiler.SetFlags(OrtCompileApiFlags.ERROR_IF_NO_NODES_COMPILED);
            compiler.SetGraphOptimizationLevel(About("optimize") switch
            {
                "none" => GraphOptimizationLevel.ORT_DISABLE_ALL,
                "extended" => GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
                "all" => GraphOptimizationLevel.ORT_ENABLE_ALL,
                _ => GraphOptimizationLevel.ORT_ENABLE_BASIC,
            });
            compiler.CompileModel();
        }

        // A plugin may report one version in every release, so its file's checksum counts too.
        string CacheKey()
        {
            List<object> parts =
                [About("optimize"), OrtEnv.Instance().GetVersionString(), Provider.Name, Kind, DriverVersions(Kind)];
            if (device is { HardwareDevice: var hardware, EpMetadata: var table })
                parts.AddRange([Value(table, "version"), Checksum(Value(table, "library_path")), hardware.VendorId,
                    hardware.DeviceId, Value(hardware.Metadata, "Description")]);
            foreach (var each in new[] { options, Texts(runtime["session_options"]) })
                parts.AddRange(each.Keys.Order(StringComparer.Ordinal).Select(key => $"{key}={each[key]}"));
            var text = Encoding.UTF8.GetBytes(string.Concat(parts.Select(part => $"{part}\n")));
            return $"npu-{string.Concat(About("sha256").Take(32))}-{Crc(text, 0):x8}";
        }
    }

    // The cache. An entry is a folder that appears and goes by one rename, so no process sees a part of one.
    // Its entry.json holds its files' checksums, or else why the compile failed.

    static string UsualCache()
    {
        var root = Environment.GetEnvironmentVariable(OperatingSystem.IsWindows() ? "LOCALAPPDATA" : "XDG_CACHE_HOME");
        var home = Environment.GetFolderPath(Environment.SpecialFolder.UserProfile);
        return Path.Combine(string.IsNullOrEmpty(root) ? Path.Combine(home, ".cache") : root, "npu-loader");
    }

    static void AddEntry(string entry, string source, JsonObject record, Action<string> fill)
    {
        var staging = Directory.CreateDirectory(Temporary(entry)).FullName;
        try
        {
            fill(staging);
            var files = new JsonObject();
            foreach (var file in Directory.GetFiles(staging))
                files[Path.GetFileName(file)] = Checksum(file);
            (record["source"], record["files"]) = (source, files);
            File.WriteAllText(Path.Combine(staging, "entry.json"), record.ToJsonString());
            Quietly(() => Directory.Move(staging, entry));  // another process may be first
        }
        finally { Quietly(() => Directory.Delete(staging, true)); }
        foreach (var other in Directory.GetDirectories(Path.GetDirectoryName(entry)!, "npu-*").Except([entry]))
        {
            if (other.EndsWith(".tmp"))
            {
                if (!IsRecent(other))  // its process was ended
                    Quietly(() => Directory.Delete(other, true));
            }
            else if (Text(Record(other)["source"]) is { Length: > 0 } its && (its == source || !File.Exists(its)))
                Discard(other);
        }
    }

    static void Remember(string entry, string source, string key, string why)
    {
        Discard(entry);
        Quietly(() => AddEntry(entry, source, new() { [key] = why }, _ => { }));
    }

    // Windows keeps one that another process has open.
    static void Discard(string entry) => Quietly(() =>
    {
        var gone = Temporary(entry);
        Directory.Move(entry, gone);
        Directory.Delete(gone, true);
    });

    static JsonObject Record(string entry) => ReadJson(Path.Combine(entry, "entry.json"));

    static bool IsRecent(string path) => DateTime.UtcNow - Directory.GetLastWriteTimeUtc(path) < TimeSpan.FromDays(1);

    static string Temporary(string entry) => Path.Combine(Path.GetDirectoryName(entry)!, $"npu-{Guid.NewGuid():N}.tmp");

    // Text and files

    static void Quietly(Action action)
    {
        try { action(); }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException) { }
    }

    // Empty if the file cannot be read as JSON.
    static JsonObject ReadJson(string path)
    {
        try { return JsonNode.Parse(File.ReadAllText(path)) as JsonObject ?? []; }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or System.Text.Json.JsonException)
        {
            return [];
        }
    }

    static string Text(JsonNode? node) => node?.ToString() ?? "";

    static Dictionary<string, string> Texts(JsonNode? node) =>
        node?.AsObject().ToDictionary(pair => pair.Key, pair => Text(pair.Value)) ?? [];

    // The size and the CRC-32. Empty if the file cannot be read.
    static string Checksum(string path)
    {
        var checksum = "";
        if (File.Exists(path))
            Quietly(() =>
            {
                using var file = File.OpenRead(path);
                var chunk = new byte[1 << 20];
                uint crc = 0;
                for (int count; (count = file.Read(chunk)) > 0;)
                    crc = Crc(chunk.AsSpan(0, count), crc);
                checksum = $"{file.Length}:{crc:x8}";
            });
        return checksum;
    }

    static readonly uint[] CrcTables = MakeCrcTables();

    static uint[] MakeCrcTables()
    {
        var made = new uint[8 * 256];
        for (uint at = 0; at < made.Length; at++)
        {
            made[at] = at < 256 ? at : made[at - 256];
            for (var bit = 0; bit < 8; bit++)
                made[at] = (made[at] >> 1) ^ ((made[at] & 1) * 0xEDB88320);
        }
        return made;
    }

    // zlib's CRC-32, eight bytes a step.
    static uint Crc(ReadOnlySpan<byte> b, uint crc)
    {
        var t = CrcTables;
        for (crc = ~crc; b.Length >= 8; b = b[8..])
            crc = t[1792 + ((crc ^ b[0]) & 255)] ^ t[1536 + (((crc >> 8) ^ b[1]) & 255)]
                ^ t[1280 + (((crc >> 16) ^ b[2]) & 255)] ^ t[1024 + ((crc >> 24) ^ b[3])]
                ^ t[768 + b[4]] ^ t[512 + b[5]] ^ t[256 + b[6]] ^ t[b[7]];
        foreach (var each in b)
            crc = t[(crc ^ each) & 255] ^ (crc >> 8);
        return ~crc;
    }
}
