// Carries out lines of the form "VERB PATH", and prints how each went.
using System;
using System.IO;

class Paths {
    static object Exists(string path) => File.Exists(path);
    static object Read(string path) => File.ReadAllText(path);
    static object List(string path) => Directory.GetFiles(path).Length;

    static object Do(string verb, string path)
    {
        try {
            return verb == "exists" ? Exists(path) : verb == "read" ? Read(path) : List(path);
        } catch (IOException error) {
            return error.GetType().Name;
        }
    }

    static void Main()
    {
        for (string line; (line = Console.ReadLine()) != null;) {
            string[] words = line.Split(new[] { ' ' }, 2);
            Console.WriteLine(Do(words[0], words[1]));
        }
    }
}
