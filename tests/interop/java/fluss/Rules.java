import com.fasterxml.jackson.databind.JsonNode;
import java.util.Collection;
import java.util.List;
import org.apache.fluss.security.acl.AccessControlEntry;
import org.apache.fluss.security.acl.AccessControlEntryFilter;
import org.apache.fluss.security.acl.AclBinding;
import org.apache.fluss.security.acl.AclBindingFilter;
import org.apache.fluss.security.acl.FlussPrincipal;
import org.apache.fluss.security.acl.OperationType;
import org.apache.fluss.security.acl.PermissionType;
import org.apache.fluss.security.acl.Resource;
import org.apache.fluss.security.acl.ResourceFilter;

/** Access rules. Each is answered as "USER OPERATION RESOURCE". */
public final class Rules {
    private Rules() {}

    public static void grant(JsonNode request) throws Exception {
        OperationType operation = OperationType.valueOf(request.get("operation").asText());
        var entry = new AccessControlEntry(user(request), "*", operation, PermissionType.ALLOW);
        var rule = new AclBinding(Resource.table(Session.path(request)), entry);
        Session.admin().createAcls(List.of(rule)).all().get();
    }

    public static Object rules(JsonNode request) throws Exception {
        return texts(Session.admin().listAcls(AclBindingFilter.ANY).get());
    }

    /** All of a user's. */
    public static Object revoke(JsonNode request) throws Exception {
        var entries =
                new AccessControlEntryFilter(
                        user(request), null, OperationType.ANY, PermissionType.ANY);
        var filter = new AclBindingFilter(ResourceFilter.ANY, entries);
        return texts(Session.admin().dropAcls(List.of(filter)).all().get());
    }

    private static FlussPrincipal user(JsonNode request) {
        return new FlussPrincipal(request.get("user").asText(), "User");
    }

    private static List<String> texts(Collection<AclBinding> rules) {
        return rules.stream().map(Rules::text).sorted().toList();
    }

    private static String text(AclBinding rule) {
        AccessControlEntry entry = rule.getAccessControlEntry();
        String operation = entry.getOperationType().name();
        return String.join(" ", entry.getPrincipal().getName(), operation, rule.getResource().getName());
    }
}
