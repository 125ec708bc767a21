// Tokenize as Hugging Face does, from a tokenizer.json of BERT's kind (WordPiece) or GPT-2's (byte-level BPE).
// Microsoft.ML.Tokenizers splits the words. The steps around that are here, since its own differ from Hugging Face's.

#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using Microsoft.ML.Tokenizers;

public sealed class TextTokenizer
{
    static readonly Regex Gpt2Words = new(@"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+");
    // GPT-2's letter for each byte.
    static readonly string Letters = MakeLetters();

    readonly JsonNode file;
    readonly Tokenizer model;
    readonly bool isBert;
    readonly KeyValuePair<string, int>[] vocabulary;  // the model's own ids are places in this
    readonly Dictionary<string, JsonNode> added;
    readonly Regex addedPattern;

    public TextTokenizer(string path)
    {
        file = JsonNode.Parse(File.ReadAllText(path))!;
        var about = file["model"]!;
        isBert = (string?)file["pre_tokenizer"]?["type"] == "BertPreTokenizer";
        vocabulary = [.. about["vocab"]!.AsObject().Where(each => each.Key != "" && each.Key.IndexOfAny(['\r', '\n']) < 0)
            .Select(each => KeyValuePair.Create(each.Key, (int)each.Value!))];
        if (isBert)
        {
            if ("\u00e9".Normalize(NormalizationForm.FormD).Length != 2)
                throw new NotSupportedException("This tokenizer needs .NET's globalization data. Give token ids.");
            using var lines = new MemoryStream(Encoding.UTF8.GetBytes(string.Concat(vocabulary.Select(each => each.Key + "\n"))));
            model = WordPieceTokenizer.Create(lines, new WordPieceOptions
            {
                UnknownToken = (string)about["unk_token"]!,
                ContinuingSubwordPrefix = (string)about["continuing_subword_prefix"]!,
                MaxInputCharsPerWord = (int)about["max_input_chars_per_word"]!,
            });
        }
        else
        {
            model = BpeTokenizer.Create(new BpeOptions(vocabulary.Select((each, at) => KeyValuePair.Create(each.Key, at)))
            {
                Merges = about["merges"]!.AsArray().Select(each => each is JsonArray ? $"{each[0]} {each[1]}" : $"{each}"),
            });
        }
        added = (file["added_tokens"]?.AsArray() ?? []).ToDictionary(each => (string)each!["content"]!, each => each!);
        var patterns = added.Keys.OrderByDescending(token => token.Length).Select(Regex.Escape);
        addedPattern = new(string.Join("|", patterns.DefaultIfEmpty("(?!)")));
    }

    /// <summary>With the special tokens, and without padding. What is longer than `longest` is cut.</summary>
    public (long Id, long Type)[] Encode(string text, string? pair = null, int longest = int.MaxValue)
    {
        var template = Template(pair != null);
        List<long> first = Ids(text), second = Ids(pair ?? "");
        var room = Math.Max(longest - template.Count(part => part.Id >= 0), 0);
        // The longer text is cut first.
        var (shorter, longer) = first.Count > second.Count ? (second, first) : (first, second);
        shorter.RemoveRange(Math.Min(shorter.Count, room / 2), Math.Max(shorter.Count - room / 2, 0));
        longer.RemoveRange(Math.Min(longer.Count, room - shorter.Count), Math.Max(longer.Count + shorter.Count - room, 0));
        return [.. template.SelectMany(part =>
            (part.Id switch { -1 => first, -2 => second, _ => [part.Id] }).Select(id => (id, part.Type)))];
    }

    /// <summary>For byte-level BPE. Special tokens are left out.</summary>
    public string Decode(IEnumerable<int> ids)
    {
        var tokens = new Dictionary<int, byte[]>();
        foreach (var (token, id) in vocabulary)
            tokens[id] = [.. token.Select(letter => (byte)Letters.IndexOf(letter))];
        foreach (var (token, about) in added)
            tokens[(int)about["id"]!] = (bool?)about["special"] == true ? [] : Encoding.UTF8.GetBytes(token);
        return Encoding.UTF8.GetString([.. ids.SelectMany(id => tokens.GetValueOrDefault(id) ?? [])]);
    }

    // The special tokens around the texts. -1 stands for the first text, and -2 for the second.
    List<(long Id, long Type)> Template(bool isPair)
    {
        var about = file["post_processor"];
        var kind = (string?)about?["type"];
        if (kind == "TemplateProcessing")
            return [.. about![isPair ? "pair" : "single"]!.AsArray().SelectMany(part => part!["Sequence"] is { } text
                ? [((string?)text["id"] == "A" ? -1 : -2, (long)text["type_id"]!)]
                : about["special_tokens"]![(string)part["SpecialToken"]!["id"]!]!["ids"]!.AsArray()
                    .Select(id => ((long)id!, (long)part["SpecialToken"]!["type_id"]!)))];
        if (kind is not ("BertProcessing" or "RobertaProcessing"))
            return [(-1, 0), (-2, 1)];
        long start = (long)about!["cls"]![1]!, end = (long)about["sep"]![1]!;
        List<(long, long)> parts = [(start, 0), (-1, 0), (end, 0)];
        if (isPair)
            parts.AddRange(kind == "BertProcessing" ? [(-2, 1), (end, 1)] : [(end, 0), (-2, 0), (end, 0)]);
        return parts;
    }

    List<long> Ids(string text)
    {
        List<long> ids = [];
        void Add(string piece)
        {
            foreach (var word in isBert ? BertWords(piece) : ByteWords(piece))
                ids.AddRange(model.EncodeToIds(word, considerPreTokenization: false, considerNormalization: false)
                    .Select(at => (long)vocabulary[at].Value));
        }

        var done = 0;
        foreach (Match match in addedPattern.Matches(text))
        {
            var token = added[match.Value];
            var before = text[Math.Min(done, match.Index)..match.Index];
            Add((bool?)token["lstrip"] == true ? before.TrimEnd() : before);
            ids.Add((long)token["id"]!);
            done = match.Index + match.Length;
            if ((bool?)token["rstrip"] == true)
                done = text.Length - text[done..].TrimStart().Length;
        }
        Add(text[done..]);
        return ids;
    }

    string[] BertWords(string text)
    {
        bool? Asks(string key) => (bool?)file["normalizer"]?[key];
        static string Map(string text, Func<Rune, string> change) => string.Concat(text.EnumerateRunes().Select(change));
        static bool IsControl(Rune rune) => rune.Value is not ('\t' or '\n' or '\r') && (rune.Value == 0xFFFD
            || Rune.GetUnicodeCategory(rune) is UnicodeCategory.Control or UnicodeCategory.Format or UnicodeCategory.PrivateUse);
        static bool IsChinese(Rune rune) => rune.Value is (>= 0x4E00 and <= 0x9FFF) or (>= 0x3400 and <= 0x4DBF)
            or (>= 0x20000 and <= 0x2A6DF) or (>= 0x2A700 and <= 0x2B81F) or (>= 0x2B920 and <= 0x2CEAF)
            or (>= 0xF900 and <= 0xFAFF) or (>= 0x2F800 and <= 0x2FA1F);
        static bool IsPunctuation(Rune rune) => Rune.IsPunctuation(rune) || (rune.IsAscii && Rune.IsSymbol(rune));

        if (Asks("clean_text") == true)
            text = Map(text, rune => IsControl(rune) ? "" : $"{rune}");
        if (Asks("handle_chinese_chars") == true)
            text = Map(text, rune => IsChinese(rune) ? $" {rune} " : $"{rune}");
        if ((Asks("strip_accents") ?? Asks("lowercase")) == true)
            text = Map(text.Normalize(NormalizationForm.FormD),
                rune => Rune.GetUnicodeCategory(rune) == UnicodeCategory.NonSpacingMark ? "" : $"{rune}");
        if (Asks("lowercase") == true)
            text = text.Replace("\u0130", "i\u0307").ToLowerInvariant();
        text = Map(text, rune => IsPunctuation(rune) ? $" {rune} " : $"{rune}");
        return text.Split(default(char[]), StringSplitOptions.RemoveEmptyEntries);
    }

    IEnumerable<string> ByteWords(string text)
    {
        if ((bool?)file["pre_tokenizer"]!["add_prefix_space"] == true && text != "" && text[0] != ' ')
            text = " " + text;
        // .NET's patterns see no letter or digit in a surrogate pair, so two that they know stand in for it.
        var plain = string.Concat(text.EnumerateRunes().Select(rune => rune switch
        {
            { IsBmp: false } when Rune.IsLetter(rune) => "aa",
            { IsBmp: false } when Rune.IsNumber(rune) => "00",
            _ => $"{rune}",
        }));
        return Gpt2Words.Matches(plain).Select(word =>
            string.Concat(Encoding.UTF8.GetBytes(text, word.Index, word.Length).Select(each => Letters[each])));
    }

    static string MakeLetters()
    {
        var next = 256;
        return string.Concat(Enumerable.Range(0, 256)
            .Select(each => (char)(each is (> 32 and < 127) or (> 160 and not 173) ? each : next++)));
    }
}
