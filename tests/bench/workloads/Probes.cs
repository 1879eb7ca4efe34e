// Asks again and again whether a file exists.
class Probes {
    static void Main(string[] arguments)
    {
        for (int left = int.Parse(arguments[1]); left > 0; left--)
            System.IO.File.Exists(arguments[0]);
    }
}
