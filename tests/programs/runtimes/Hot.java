/** Spends its time in hotLoop and allocates in makeBuffers. It then waits for its input to end. */
public class Hot {
    static final java.util.List<Object> kept = new java.util.ArrayList<>();

    static long hotLoop(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static void makeBuffers(int count) {
        for (int i = 0; i < count; i++) kept.add(java.nio.ByteBuffer.allocateDirect(4321));
    }

    public static void main(String[] arguments) throws Exception {
        long total = 0;
        for (int round = 0; round < 200; round++) {
            total += hotLoop(300000);
            makeBuffers(100);
        }
        System.out.println(ProcessHandle.current().pid());
        System.in.read();
        System.exit(total == 0 ? 1 : 0);
    }
}
