// From a picture to a model's input, as run.py does it. SkiaSharp decodes; the resizing is Pillow's, which Skia lacks.

#nullable enable
using System;
using System.IO;
using System.Linq;
using SkiaSharp;

/// <summary>A pixel from 0 to 255 becomes (value * Scale - Mean) / Std. Mean and Std are in the order of Channels.</summary>
public sealed record PixelFormat(
    string Channels,  // RGB, BGR, RGBA, BGRA, or L for grey
    bool ChannelsFirst,
    int Height,  // 0 keeps the picture's own
    int Width,
    bool KeepsReady,  // whether a picture that has this size already is left as it is
    bool Covers,  // whether it is scaled to cover this size, in place of Resize
    int[] Resize,  // before the centre is cropped: the shorter side, or height and width; empty stretches
    int Resample,  // Pillow's number for the filter
    double Scale,
    double[] Mean,
    double[] Std);

public static class Picture
{
    public static bool IsOne(string path) =>
        Path.GetExtension(path).ToLowerInvariant() is ".jpg" or ".jpeg" or ".png" or ".webp" or ".bmp" or ".gif";

    /// <summary>The input's values and their shape, without a batch axis.</summary>
    public static (double[] Values, long[] Shape) Read(string path, PixelFormat format)
    {
        using var codec = SKCodec.Create(path) ?? throw new ArgumentException($"Cannot use {path}: it is no picture.");
        // With no colour space, a profile in the file is ignored.
        var info = new SKImageInfo(codec.Info.Width, codec.Info.Height, SKColorType.Rgba8888, SKAlphaType.Unpremul);
        if (codec.GetPixels(info, out var rgba) != SKCodecResult.Success)
            throw new ArgumentException($"Cannot use {path}: it is damaged.");
        return ToPixels(rgba, info.Height, info.Width, (int)codec.EncodedOrigin, format);
    }

    /// <summary>From rows of RGBA, such as a camera's. The orientation is EXIF's number; 1 is upright.</summary>
    public static (double[] Values, long[] Shape) ToPixels(byte[] rgba, int rows, int columns, int orientation, PixelFormat format)
    {
        var (ownHeight, ownWidth) = orientation > 4 ? (columns, rows) : (rows, columns);
        int Sample(int y, int x, char channel)
        {
            var (row, column) = orientation > 4 ? (x, y) : (y, x);
            row = orientation is 3 or 4 or 6 or 7 ? rows - 1 - row : row;
            column = orientation is 2 or 3 or 7 or 8 ? columns - 1 - column : column;
            int at = 4 * (row * columns + column), alpha = rgba[at + 3];
            int OnWhite(int offset) => (rgba[at + offset] * alpha + 255 * (255 - alpha) + 127) / 255;
            return channel == 'L'
                ? (OnWhite(0) * 19595 + OnWhite(1) * 38470 + OnWhite(2) * 7471 + 32768) >> 16
                : OnWhite("RGB".IndexOf(channel));
        }

        int height = format.Height > 0 ? format.Height : ownHeight, width = format.Width > 0 ? format.Width : ownWidth;
        // The part of the picture that is used, and the size that it gets before the centre is cropped.
        double usedHeight = ownHeight, usedWidth = ownWidth, shorter = Math.Min(ownHeight, ownWidth);
        var (fullHeight, fullWidth) = (height, width);
        var isReady = format.KeepsReady && (ownHeight, ownWidth) == (height, width);
        if (format.Covers)
            (usedHeight, usedWidth) = (Math.Min(ownHeight, 1.0 * ownWidth * height / width), Math.Min(ownWidth, 1.0 * ownHeight * width / height));
        else if (format.Resize.Length == 1 && !isReady)
            (fullHeight, fullWidth) = ((int)(format.Resize[0] * usedHeight / shorter), (int)(format.Resize[0] * usedWidth / shorter));
        else if (format.Resize.Length == 2 && !isReady)
            (fullHeight, fullWidth) = (format.Resize[0], format.Resize[1]);
        var down = Taps(ownHeight, usedHeight, fullHeight, height, format.Resample);
        var across = Taps(ownWidth, usedWidth, fullWidth, width, format.Resample);

        var count = format.Channels.Length;
        var values = new double[count * height * width];
        var narrow = new int[ownHeight, width];
        for (var index = 0; index < count; index++)
        {
            var channel = format.Channels[index];
            for (var y = 0; y < ownHeight && channel != 'A'; y++)
                for (var x = 0; x < width; x++)
                    narrow[y, x] = Mix(across[x], at => Sample(y, at, channel));
            double mean = format.Mean[index % format.Mean.Length], std = format.Std[index % format.Std.Length];
            for (var y = 0; y < height; y++)
                for (var x = 0; x < width; x++)
                {
                    var value = channel == 'A' ? 255 : Mix(down[y], at => narrow[at, x]);
                    var place = format.ChannelsFirst ? (index * height + y) * width + x : (y * width + x) * count + index;
                    values[place] = (value * format.Scale - mean) / std;
                }
        }
        return (values, format.ChannelsFirst ? [count, height, width] : [height, width, count]);
    }

    static int Mix((int First, double[] Weights) taps, Func<int, int> sample)
    {
        var sum = 0.5;
        for (var at = 0; at < taps.Weights.Length; at++)
            sum += taps.Weights[at] * sample(taps.First + at);
        return (int)Math.Clamp(sum, 0, 255);
    }

    // For each place along one axis, the source's pixels that make it. There are none outside the picture: it is black.
    static (int First, double[] Weights)[] Taps(int own, double used, int full, int cropped, int resample)
    {
        static double Sinc(double x) => x == 0 ? 1 : Math.Sin(Math.PI * x) / (Math.PI * x);
        double Weight(double x) => (resample, Math.Abs(x)) switch
        {
            (1, < 3) => Sinc(x) * Sinc(x / 3),
            (2, < 1 and var d) => 1 - d,
            (3, < 1 and var d) => (1.5 * d - 2.5) * d * d + 1,
            (3, < 2 and var d) => (((d - 5) * d + 8) * d - 4) * -0.5,
            (4, _) when x is > -0.5 and <= 0.5 => 1,
            (5, < 1) => Sinc(x) * (0.54 + 0.46 * Math.Cos(Math.PI * x)),
            _ => 0,
        };

        double step = used / full, stretch = Math.Max(step, 1), reach = new[] { 0, 3, 1, 2, 0.5, 1 }[resample] * stretch;
        return [.. Enumerable.Range((int)Math.Floor((full - cropped) / 2.0), cropped).Select<int, (int, double[])>(place =>
        {
            var centre = (own - used) / 2 + (place + 0.5) * step;
            if (place < 0 || place >= full)
                return (0, []);
            if (resample == 0)  // Pillow adds step by step, which decides a tie
                return ((int)Enumerable.Repeat(step, place).Aggregate((own - used + step) / 2, (a, b) => a + b), [1]);
            int first = Math.Max((int)(centre - reach + 0.5), 0), end = Math.Min((int)(centre + reach + 0.5), own);
            var weights = Enumerable.Range(first, end - first).Select(at => Weight((at - centre + 0.5) / stretch)).ToArray();
            var total = weights.Sum();
            return (first, Array.ConvertAll(weights, weight => weight / total));
        })];
    }
}
