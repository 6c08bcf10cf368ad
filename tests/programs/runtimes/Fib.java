/** Prints its pid, and recurses. */
public class Fib {
	static long fib(int n) {
		return n < 2 ? n : fib(n - 1) + fib(n - 2);
	}

	public static void main(String[] arguments) {
		System.out.println(ProcessHandle.current().pid());
		System.exit(fib(39) > 0 ? 0 : 1);
	}
}
