import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.fluss.flink.tiering.LakeTieringJobBuilder;

/** Runs Fluss's tiering job on a Flink mini-cluster in this process, until it is killed. */
public final class TieringJob {
    private static final String LOOPBACK = "127.0.0.1";

    private TieringJob() {}

    /** Takes the server, the lake's format, and the key and value of each setting of its catalog. */
    public static void main(String[] args) throws Exception {
        Configuration flink = new Configuration();
        flink.setString("rest.address", LOOPBACK);
        flink.setString("rest.bind-address", LOOPBACK);
        flink.setString("rest.bind-port", "0");
        flink.setString("jobmanager.bind-host", LOOPBACK);
        flink.setString("taskmanager.bind-host", LOOPBACK);
        flink.setString("taskmanager.host", LOOPBACK);
        // A failure should end the run, not be measured.
        flink.setString("restart-strategy.type", "none");
        int cores = Runtime.getRuntime().availableProcessors();

        var fluss = org.apache.fluss.config.Configuration.fromMap(
                Map.of("bootstrap.servers", args[0], "tiering.poll.table.interval", "250ms"));
        var catalog = new org.apache.fluss.config.Configuration();
        for (int i = 2; i < args.length; i += 2) {
            catalog.setString(args[i], args[i + 1]);
        }
        var environment = StreamExecutionEnvironment.createLocalEnvironment(cores, flink);
        var defaults = new org.apache.fluss.config.Configuration();
        JobClient job =
                LakeTieringJobBuilder.newBuilder(environment, fluss, catalog, defaults, args[1]).build();
        System.out.println("The job is submitted");
        try {
            job.getJobExecutionResult().get();
        } catch (Exception failure) {
            failure.printStackTrace();
        }
        System.exit(1);
    }
}
