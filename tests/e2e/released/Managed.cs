// The Mono program of the files in this folder.
using System;

class Order
{
    public long Number;
}

static class Managed
{
    static readonly Order[] kept = new Order[100];

    static void Main()
    {
        for (int i = 0; i < 500; i++)
            kept[i % 100] = new Order { Number = i };
        for (int i = 0; i < 3; i++) {
            try {
                throw new InvalidOperationException();
            } catch (InvalidOperationException) {
            }
        }
        Tapline.Profiler.Heapshot("orders");
    }
}
