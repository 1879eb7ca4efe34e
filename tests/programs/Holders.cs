// Keeps a list in a static field, and waits for the end of its input.
using System;

class Payload
{
    public long First, Second;
}

class Link
{
    public Link Next;
    public Payload Data = new Payload();
}

class Holders
{
    static Link chain;

    static void Main()
    {
        for (int i = 0; i < 1000; i++)
            chain = new Link { Next = chain };
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
