// From a picture to a model's input, as run.py does it. SkiaSharp decodes; the resizing is Pillow's, which Skia lacks.

#nullable enable
using System;
using System.IO;
using System.Linq;
using SkiaSharp;

/// <summary>A pixel from 0 to 255 becomes (value * Scale - Mean) / Std. Fill, Mean and Std are in the order of Channels.</summary>
public sealed record PixelFormat(
    Framing Framing,
    string Channels,  // RGB, BGR, RGBA, BGRA, or L for grey
    bool ChannelsFirst,
    string Filter,  // one of Pillow's, or "opencv"
    double[] Fill,  // the padding's pixel
    double Scale,
    double[] Mean,
    double[] Std);

/// <summary>The picture is resized to Rows and Columns, and starts at Top and Left in an input of Height and Width.</summary>
public sealed record Placement(int OwnHeight, int OwnWidth, double Rows, double Columns, double Top, double Left, int Height, int Width)
{
    /// <summary>From the input's pixels to the picture's.</summary>
    public (double X, double Y) ToPicture(double x, double y) =>
        (Math.Clamp((x - Left) * OwnWidth / Columns, 0, OwnWidth), Math.Clamp((y - Top) * OwnHeight / Rows, 0, OwnHeight));

    /// <summary>1 for the picture and 0 for the padding.</summary>
    public double[] Mask(int height, int width) =>
    [
        .. from row in Enumerable.Range(0, height)
           from column in Enumerable.Range(0, width)
           let y = (row + 0.5) * Height / height - Top
           let x = (column + 0.5) * Width / width - Left
           select y > 0 && y < Rows && x > 0 && x < Columns ? 1.0 : 0.0
    ];
}

/// <summary>A picture is resized, and then cropped or padded to the input's size. run.py explains each rule and anchor.</summary>
public sealed record Framing(
    string Rule,
    int[] Resize,
    int Height,  // of the input; 0 follows the resized picture
    int Width,
    string Anchor,
    int Multiple,  // of the resized sides; with "mirror", of the padded ones
    bool KeepsReady)  // whether a picture that has the input's size is left as it is
{
    public Placement Place(int ownHeight, int ownWidth)
    {
        if (KeepsReady && (ownHeight, ownWidth) == (Height, Width))
            return new(ownHeight, ownWidth, Height, Width, 0, 0, Height, Width);
        var (rows, columns) = Resized(ownHeight, ownWidth);
        int Padded(int side) => Anchor == "mirror" ? (side / Multiple + 1) * Multiple : side;
        int height = Height > 0 ? Height : Padded(rows), width = Width > 0 ? Width : Padded(columns);
        double down = 1.0 * height / ownHeight, across = 1.0 * width / ownWidth;
        if (Rule == "cover")
        {
            double tall = ownHeight * Math.Max(down, across), wide = ownWidth * Math.Max(down, across);
            return new(ownHeight, ownWidth, tall, wide, (height - tall) / 2, (width - wide) / 2, height, width);
        }
        if (Anchor is "corner" or "mirror" && (rows > height || columns > width))
            (rows, columns) = (Round(ownHeight * Math.Min(down, across)), Round(ownWidth * Math.Min(down, across)));
        (rows, columns) = (Math.Max(rows, 1), Math.Max(columns, 1));
        return new(ownHeight, ownWidth, rows, columns, Start(rows, height), Start(columns, width), height, width);
    }

    (int Rows, int Columns) Resized(int height, int width)
    {
        var (rows, columns) = (height, width);
        if (Rule == "stretch")
            return (Resize[0] > 0 ? Resize[0] : height, Resize[1] > 0 ? Resize[1] : width);
        if (Rule is "within" or "longest" or "letterbox")
        {
            double scale = Math.Min(1.0 * Resize[0] / height, 1.0 * Resize[1] / width), half = Rule == "longest" ? 0.5 : 0;
            if (Rule == "letterbox")
                return (Round(height * scale), Round(width * scale));
            return (Math.Max((int)(height * scale + half), 1), Math.Max((int)(width * scale + half), 1));
        }
        if (Rule == "closest")
        {
            var scale = new[] { 1.0 * Resize[0] / height, 1.0 * Resize[1] / width }.MinBy(each => Math.Abs(1 - each));
            (rows, columns) = (Round(scale * height / Multiple) * Multiple, Round(scale * width / Multiple) * Multiple);
        }
        else if (Rule is "shorter" or "bounded")
        {
            int shorter = Math.Min(height, width), longer = Math.Max(height, width);
            double wanted = Resize[0];
            if (Rule == "bounded" && 1.0 * longer / shorter * wanted > Resize[1])
                wanted = 1.0 * Resize[1] * shorter / longer;
            if (Round(wanted) != shorter)
                (shorter, longer) = (Round(wanted), (int)(wanted * longer / shorter));
            (rows, columns) = height <= width ? (shorter, longer) : (longer, shorter);
        }
        var step = Anchor == "mirror" ? 1 : Multiple;
        return (Math.Max(rows - rows % step, step), Math.Max(columns - columns % step, step));
    }

    double Start(int side, int frame) => Anchor switch
    {
        "crop" => Math.Ceiling((frame - side) / 2.0),
        "torchvision" => Round((frame - side) / 2.0),
        "letterbox" => Math.Floor((frame - side) / 2.0),
        _ => 0,
    };

    static int Round(double number) => (int)Math.Round(number, MidpointRounding.ToEven);
}

public static class Picture
{
    public static bool IsOne(string path) =>
        Path.GetExtension(path).ToLowerInvariant() is ".jpg" or ".jpeg" or ".png" or ".webp" or ".bmp" or ".gif";

    /// <summary>The input's values, their shape without a batch axis, and where the picture lies in them.</summary>
    public static (double[] Values, long[] Shape, Placement Placement) Read(string path, PixelFormat format)
    {
        using var codec = SKCodec.Create(path) ?? throw new ArgumentException($"Cannot use {path}: it is no picture.");
        // With no colour space, a profile in the file is ignored.
        var info = new SKImageInfo(codec.Info.Width, codec.Info.Height, SKColorType.Rgba8888, SKAlphaType.Unpremul);
        if (codec.GetPixels(info, out var rgba) != SKCodecResult.Success)
            throw new ArgumentException($"Cannot use {path}: it is damaged.");
        return ToPixels(rgba, info.Height, info.Width, (int)codec.EncodedOrigin, format);
    }

    /// <summary>From rows of RGBA, such as a camera's. The orientation is EXIF's number; 1 is upright.</summary>
    public static (double[] Values, long[] Shape, Placement Placement) ToPixels(byte[] rgba, int rows, int columns, int orientation, PixelFormat format)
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

        var placement = format.Framing.Place(ownHeight, ownWidth);
        var (height, width) = (placement.Height, placement.Width);
        var down = Taps(ownHeight, placement.Rows, placement.Top, height, format);
        var across = Taps(ownWidth, placement.Columns, placement.Left, width, format);

        var count = format.Channels.Length;
        var values = new double[count * height * width];
        var narrow = new double[ownHeight, width];
        // Pillow rounds between its two passes, and OpenCV does not.
        Func<double, double> between = format.Filter == "opencv" ? value => value : ToByte;
        for (var index = 0; index < count; index++)
        {
            var channel = format.Channels[index];
            for (var y = 0; y < ownHeight && channel != 'A'; y++)
                for (var x = 0; x < width; x++)
                    narrow[y, x] = between(Mix(across[x], at => Sample(y, at, channel)));
            double mean = format.Mean[index % format.Mean.Length], std = format.Std[index % format.Std.Length];
            for (var y = 0; y < height; y++)
                for (var x = 0; x < width; x++)
                {
                    var value = format.Fill[index];
                    if (down[y].Weights.Length > 0 && across[x].Weights.Length > 0)
                        value = channel == 'A' ? 255 : ToByte(Mix(down[y], at => narrow[at, x]));
                    var place = format.ChannelsFirst ? (index * height + y) * width + x : (y * width + x) * count + index;
                    values[place] = (value * format.Scale - mean) / std;
                }
        }
        return (values, format.ChannelsFirst ? [count, height, width] : [height, width, count], placement);
    }

    static double ToByte(double value) => (int)Math.Clamp(value + 0.5, 0, 255);

    static double Mix((int First, double[] Weights) taps, Func<int, double> sample)
    {
        var sum = 0.0;
        for (var at = 0; at < taps.Weights.Length; at++)
            sum += taps.Weights[at] * sample(taps.First + at);
        return sum;
    }

    // For each place along one axis of the input, the picture's pixels that make it. Padding has none.
    static (int First, double[] Weights)[] Taps(int own, double resized, double start, int count, PixelFormat format)
    {
        static double Sinc(double x) => x == 0 ? 1 : Math.Sin(Math.PI * x) / (Math.PI * x);
        double Weight(double x) => (format.Filter, Math.Abs(x)) switch
        {
            ("lanczos", < 3) => Sinc(x) * Sinc(x / 3),
            ("linear" or "opencv", < 1 and var d) => 1 - d,
            ("cubic", < 1 and var d) => (1.5 * d - 2.5) * d * d + 1,
            ("cubic", < 2 and var d) => (((d - 5) * d + 8) * d - 4) * -0.5,
            ("box", _) when x is > -0.5 and <= 0.5 => 1,
            ("hamming", < 1) => Sinc(x) * (0.54 + 0.46 * Math.Cos(Math.PI * x)),
            _ => 0,
        };

        double step = own / resized, stretch = format.Filter == "opencv" ? 1 : Math.Max(step, 1);
        var reach = stretch * (format.Filter switch { "lanczos" => 3, "cubic" => 2, "box" => 0.5, _ => 1 });
        return [.. Enumerable.Range(0, count).Select<int, (int, double[])>(index =>
        {
            var place = index - start;
            if (format.Framing.Anchor == "mirror")
                place = Math.Min(place % (2 * resized), 2 * resized - 1 - place % (2 * resized));
            if (place + 0.5 < 0 || place + 0.5 > resized)
                return (0, []);
            var centre = (place + 0.5) * step;
            if (format.Filter == "nearest")
            {
                // Pillow adds step by step, which decides a tie. A covering picture starts at the crop.
                var steps = format.Framing.Rule == "cover" ? index : (int)place;
                return ((int)Enumerable.Repeat(step, steps).Aggregate((place - steps + 0.5) * step, (a, b) => a + b), [1]);
            }
            int first = Math.Max((int)(centre - reach + 0.5), 0), end = Math.Min((int)(centre + reach + 0.5), own);
            var weights = Enumerable.Range(first, end - first).Select(at => Weight((at - centre + 0.5) / stretch)).ToArray();
            var total = weights.Sum();
            return (first, Array.ConvertAll(weights, weight => weight / total));
        })];
    }
}
