import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;

/** Blocks with binds through pgjdbc, which splits them and counts each piece's binds from 1. */
public class Binds {
    static final String BLOCK = """
        DECLARE
          body RAW(100) := ?;
          copies PLS_INTEGER := ?; -- a comment; with a semicolon
        BEGIN
          FOR n IN 1..copies LOOP
            dbms_aq.enqueue(?, utl_raw.concat(body, utl_raw.cast_to_raw(?)));
          END LOOP;
          COMMIT;
        END;
        """;

    public static void main(String[] arguments) throws Exception {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres";
        try (Connection connection = DriverManager.getConnection(url, "postgres", System.getenv("PGPASSWORD"))) {
            connection.setAutoCommit(false);
            PreparedStatement block = connection.prepareStatement(BLOCK);
            System.out.println(block.getParameterMetaData().getParameterCount() + " binds");
            // From the sixth run on, the pieces are not parsed again.
            for (int run = 1; run <= 8; run++) {
                block.setBytes(1, "run ".getBytes());
                block.setInt(2, 1);
                block.setString(3, "orders");
                block.setString(4, "" + run);
                block.executeUpdate();
            }
            try {
                connection.createStatement().execute("BEGIN dbms_aq.enqueue('orders', 'unfinished'); COMMIT;");
            } catch (SQLException error) {
                System.out.println(error.getSQLState());
            }
            connection.commit();
        }
    }
}
