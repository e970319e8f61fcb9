import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLWarning;
import java.sql.Statement;

/** Runs each script through pgjdbc, and prints the notices that it got. */
public class RunScript {
    public static void main(String[] paths) throws Exception {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres";
        try (Connection connection = DriverManager.getConnection(url, "postgres", System.getenv("PGPASSWORD"))) {
            for (String path : paths) {
                Statement statement = connection.createStatement();
                statement.execute(Files.readString(Path.of(path)));
                for (SQLWarning notice = statement.getWarnings(); notice != null; notice = notice.getNextWarning()) {
                    System.out.println("NOTICE:  " + notice.getMessage());
                }
            }
        }
    }
}
