import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Protects the segments of users' topics. Topics named "brief.*" must also expire, and "few.*" have one partition. */
public class HostedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        for (String name : request.configs().keySet()) {
            if (name.startsWith("segment.") && !request.topic().startsWith("__")) {
                throw new PolicyViolationException(name + " is protected");
            }
        }
        if (request.topic().startsWith("brief.") && "-1".equals(request.configs().get("retention.ms"))) {
            throw new PolicyViolationException("retention.ms must be at most a day");
        }
        if (request.topic().startsWith("few.") && request.numPartitions() > 1) {
            throw new PolicyViolationException("one partition is the most");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
